// Calls to a server in this process. Each is a method's name and then its messages, and all of
// these parts are separated by kBreak. Each input finds a table, rules, a POMDP and a fresh
// session.

#include <google/protobuf/text_format.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/grpcpp.h>

#include <sstream>

#include "absl/strings/str_split.h"
#include "client/cpp/connection.h"
#include "markval/client.h"
#include "server/rpc/server.h"
#include "tests/fuzz/target.h"

namespace markval {
namespace {

constexpr const char* kBreak = "<>";
// x becomes the lesser of an action and a coin, whose chances are the parameter k and 1 - k.
constexpr const char* kRules = R"(
  graph {
    nodes {operation: OPERATION_STATE} nodes {operation: OPERATION_ACTION}
    nodes {operation: OPERATION_EVENT} nodes {operation: OPERATION_PARAMETER}
    nodes {operation: OPERATION_NUMBER number: 1}
    nodes {operation: OPERATION_SUBTRACT operands: [4, 3]}
    nodes {operation: OPERATION_MINIMUM operands: [1, 2]}
    nodes {operation: OPERATION_TAKE operands: 0 size: 2} table: [5, 7]
  }
  states {name: 'x' size: 2} actions {name: 'a' size: 2 labels: ['stay', 'go']}
  events {name: 'coin' chances: [3, 5]} parameters {name: 'k' value: 0.25}
  updates {value: 6} rewards {step: 7} allowed: 4 start: 0)";
constexpr const char* kFormula = "graph {nodes {operation: OPERATION_STATE}} results: 0";

template <typename Request>
std::string Seed(const std::string& method, const std::string& text) {
  Request request;
  if (!google::protobuf::TextFormat::ParseFromString(text, &request)) std::abort();
  return method + kBreak + request.SerializeAsString();
}

std::string NewSession(const std::string& spec) {
  return Seed<v1::CreateSessionRequest>("SessionService/CreateSession", "spec {" + spec + "}");
}

std::string NewRules(const std::string& name) {
  return Seed<v1::CreateModelRequest>("ModelService/CreateModel",
                                      "spec {name: '" + name + "'} rules {" + kRules + "}");
}

void Call(const std::shared_ptr<grpc::Channel>& channel, const std::string& input) {
  const std::vector<std::string> parts = absl::StrSplit(input, kBreak);
  if (!std::ranges::all_of(parts[0], [](char c) { return c >= '/' && c <= 'z'; })) return;
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + std::chrono::milliseconds(200));
  grpc::CompletionQueue queue;
  const auto done = [&] {
    void* tag = nullptr;
    bool ok = false;
    return queue.Next(&tag, &ok) && ok;
  };
  const auto call =
      grpc::GenericStub(channel).PrepareCall(&context, "/markval.v1." + parts[0], &queue);
  call->StartCall(&queue);
  bool open = done();
  for (size_t i = 1; open && i < parts.size(); ++i) {
    const grpc::Slice slice(parts[i]);
    call->Write(grpc::ByteBuffer(&slice, 1), &queue);
    open = done();
  }
  if (open) call->WritesDone(&queue);
  if (open) done();
  grpc::ByteBuffer reply;
  do {
    call->Read(&reply, &queue);
  } while (done());
  grpc::Status status;
  call->Finish(&status, &queue);
  done();
}

}  // namespace

std::vector<std::string> Seeds() {
  const std::string box = "gamma: 0.5 actions: 2 box {low: [0, 0] high: [1, 1]}";
  return {
      NewSession(box + "method: 'q' features: 'grid:3' lambda: 0.5 epsilon: 0.1"),
      NewSession(box + "method: 'td' features: 'tiles:2x4' step_size: 0.1"),
      NewSession("model: 'p' method: 'model' features: 'visited:9'"),
      Seed<v1::CreateModelRequest>("ModelService/CreateModel",
                                   "spec {states: 2} columns {state: [0, 1] action: [0, 0] reward: "
                                   "[1, 2] successors: [1, 1] "
                                   "next_state: [1, 0] probability: [1, 1]}"),
      NewRules(""),
      Seed<v1::SolveRequest>("SolverService/Solve",
                             "question {model: 'r' property: 'Rmax=? [C<=3]' parameters {name: 'k' "
                             "value: 0.5}}"),
      Seed<v1::EvaluateRequest>("SolverService/Evaluate",
                                std::string("question {model: 'r' reach: true target_formula {") +
                                    kFormula + "}} policy {formulas {" + kFormula + "}}"),
      Seed<v1::SimulateRequest>("ModelService/Simulate",
                                "model: 'r' policy {uniform: true} episodes: 2 max_steps: 3"),
      Seed<v1::SolveRequest>("SolverService/Solve",
                             "question {model: 'r' gamma: 0.5 at_most {name: 'reward' value: 10.1} "
                             "quantiles: 0.5 episodes: 9 rules: true}"),
      Seed<v1::SolveRequest>(
          "SolverService/Solve",
          "question {model: 'r' horizon: 2 temperature: 1 gradient: true occupancy: true report: "
          "true varied {name: 'k' shape: 2 values: [0.1, 0.2]}}"),
      Seed<v1::SolveRequest>("SolverService/Solve",
                             "question {model: 'm' target: 'b' radius: 0.2 adversary: true "
                             "probabilities {shape: 3 values: [1, 1, 1]}}"),
      Seed<v1::SolveRequest>(
          "SolverService/Solve",
          "question {model: 'r' gamma: 0.5 draws: 2 rewards {shape: [2, 2] values: [1, 2, 3, 4]}}"),
      Seed<v1::TrainRequest>("SessionService/Train", "session: 's' model: 'r' steps: 9"),
      Seed<v1::ExportModelRequest>("ModelService/ExportModel", "name: 'r'"),
      Seed<v1::SimulateRequest>("ModelService/Simulate",
                                "model: 'm' policy {uniform: true} episodes: 2 max_steps: 3"),
      Seed<v1::UpdateBeliefsRequest>("ModelService/UpdateBeliefs",
                                     "model: 'p' belief: [0.5, 0.5] action: 0 observation: 1"),
      Seed<v1::FindCompanionsRequest>("ModelService/FindCompanions",
                                      "model {name: 'm.tra' folder: ['m.lab', 'm1.srew']} rewards "
                                      "{name: 'r.trew' folder: 'r.srew'}"),
      Seed<v1::InspectModelRequest>("ModelService/InspectModel", "name: 'p'"),
      Seed<v1::SolveRequest>("SolverService/Solve", "question {model: 'p' gamma: 0.5 horizon: 2}"),
      Seed<v1::SolveRequest>("SolverService/Solve",
                             "question {model: 'm' gamma: 1 target: 'b' q: true}"),
      Seed<v1::EvaluateRequest>("SolverService/Evaluate",
                                "question {model: 'm' gamma: 0.5 features: 'tabular' lambda: 0.5} "
                                "policy {uniform: true}"),
      Seed<v1::StreamRequest>(
          "SessionService/Stream",
          "session: 's' producer: 'p' sequence: 1 act_on: [0, 1] transitions {state: [0, 1] "
          "action: [1, 0] reward: [1, 2] next_state: [1, 0] lane: [0, 1] terminated: [false, "
          "true]}"),
      Seed<v1::QueryRequest>("SessionService/Query",
                             "session: 's' state: [0, 1] q: true estimate: true"),
      Seed<v1::ImportLogRequest>("SessionService/ImportLog",
                                 R"(session: 's' file: 's,a,r,sp\n0,1,1,0\n')")};
}

void Try(std::string_view input) {
  static Server& server = *Server::Start({.listen = "127.0.0.1:0", .workers = 1}).value().release();
  // Over the in-process transport, each failed call of a generic stub is never freed.
  static const auto channel = client::OpenChannel(server.address(), {});
  const client::Client client(channel);
  for (const auto& [name, text] :
       {std::pair{"m", "s,a,sp,prob,r\na,0,b,1,1\na,1,a,1,0\nb,0,a,1,2\n"},
        {"p", "discount: 0.5 states: 2 actions: 2 observations: 2 T: * uniform O: * identity"}}) {
    v1::ModelSpec spec;
    spec.set_name(name);
    std::istringstream file(text);
    if (!client.GetModel(name).ok()) client.LoadModel(spec, file).IgnoreError();
  }
  if (!client.GetModel("r").ok()) Call(channel, NewRules("r"));
  Call(channel, NewSession("name: 's' states: 2 actions: 2 gamma: 0.5 method: 'model'"));
  Call(channel, std::string(input));
  client.DeleteSession("s").IgnoreError();
}

}  // namespace markval
