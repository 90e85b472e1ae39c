#include "markval/client.h"

#include <gmock/gmock.h>
#include <google/protobuf/text_format.h>

#include <cmath>
#include <filesystem>
#include <numeric>
#include <sstream>
#include <thread>

#include "client/cpp/connection.h"
#include "markval/producer.h"
#include "server/rpc/server.h"

namespace markval {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr char kTable[] = "s,a,sp,p,r\nlow,wait,low,1,1\nlow,climb,high,1,0\nhigh,wait,high,1,4\n";

v1::SessionSpec TwoStates(const std::string& method) {
  v1::SessionSpec spec;
  spec.set_states(2);
  spec.set_actions(2);
  spec.set_method(method);
  spec.set_gamma(0.5);
  return spec;
}

v1::StreamRequest OneStep(const std::string& session, uint64_t sequence, double reward) {
  v1::StreamRequest request;
  request.set_session(session);
  request.set_producer("simulator");
  request.set_sequence(sequence);
  v1::Transitions& batch = *request.mutable_transitions();
  batch.add_state(0);
  batch.add_action(0);
  batch.add_reward(reward);
  batch.add_next_state(1);
  return request;
}

class Service : public testing::Test {
 protected:
  std::string Load(const std::string& name = "") const {
    v1::ModelSpec spec;
    spec.set_name(name);
    std::istringstream file(kTable);
    return client_.LoadModel(spec, file).value().name();
  }

  std::string NewSession(const std::string& method) const {
    return client_.CreateSession(TwoStates(method)).value().spec().name();
  }

  static v1::Question About(const std::string& model) {
    v1::Question question;
    question.set_model(model);
    question.set_gamma(0.5);
    question.set_labels(true);
    return question;
  }

  const std::unique_ptr<Server> server_ = Server::Start({.listen = "127.0.0.1:0"}).value();
  const client::Client client_{server_->address()};
};

TEST_F(Service, DefinesTrainsAndExports) {
  v1::Rules rules;  // x flips at each step, which pays x.
  ASSERT_TRUE(google::protobuf::TextFormat::ParseFromString(R"(
      graph {nodes {operation: OPERATION_STATE} nodes {operation: OPERATION_NOT operands: 0}}
      states {name: "x" size: 2} actions {name: "a" size: 2} updates {value: 1} rewards {step: 0})",
                                                            &rules));
  const std::string model = client_.DefineModel({}, rules).value().name();
  const v1::Answer answer = client_.Solve(About(model)).value();
  EXPECT_THAT(answer.labels().states(), ElementsAre("x=0", "x=1"));
  EXPECT_NEAR(answer.columns().values(1), 4.0 / 3, 1e-6);

  v1::TrainRequest training;
  training.set_session(NewSession("model"));
  training.set_model(model);
  training.set_steps(500);
  EXPECT_EQ(client_.Train(training).value().steps(), 500);

  std::stringstream file;
  ASSERT_EQ(client_.ExportModel(model, file), absl::OkStatus());
  const std::string copy = client_.LoadModel({}, file).value().name();
  EXPECT_NEAR(client_.Solve(About(copy)).value().columns().values(1), 4.0 / 3, 1e-6);
}

TEST_F(Service, SolvesSavesAndEvaluates) {
  const v1::Question question = About(Load());
  const v1::Answer best = client_.Solve(question, nullptr, "best").value();
  EXPECT_THAT(best.labels().states(), ElementsAre("low", "high"));
  EXPECT_THAT(best.columns().policy(), ElementsAre(1, 0));
  EXPECT_NEAR(best.columns().values(0), 4, best.summary().error_bound());

  EXPECT_TRUE(client_.GetPolicy("best")->deterministic());
  EXPECT_THAT(client_.ReadPolicy("best")->labels().actions(), ElementsAre("wait", "climb"));
  v1::PolicySource policy;
  policy.set_name("best");
  EXPECT_NEAR(client_.Evaluate(question, policy)->columns().values(0), 4, 1e-6);
  policy.Clear();
  policy.set_file("state,action\nlow,wait\n");
  EXPECT_NEAR(client_.Evaluate(question, policy)->columns().values(0), 2, 1e-6);
  ASSERT_TRUE(client_.CreatePolicy("idle", policy).ok());
  ASSERT_TRUE(client_.DeletePolicy("best").ok());
  EXPECT_EQ(client_.ListPolicies()->at(0).name(), "idle");
}

TEST_F(Service, CarriesColumnsLargerThanAMessage) {
  constexpr int kStates = 700'000;
  std::vector<int32_t> state(kStates);
  std::iota(state.begin(), state.end(), 0);
  const std::vector<double> reward(state.begin(), state.end());
  const std::vector<int32_t> ones(kStates, 1);
  const std::vector<double> sure(kStates, 1);
  v1::ModelSpec spec;
  spec.set_states(kStates);
  const v1::Model model =
      client_.CreateModel(spec, {state, ones, reward, ones, state, sure}).value();
  const v1::Answer answer = client_.Solve(About(model.name())).value();
  ASSERT_EQ(answer.columns().values_size(), kStates);
  for (int i = 0; i < kStates; ++i) ASSERT_NEAR(answer.columns().values(i), 2.0 * i, 1e-6);
}

TEST_F(Service, ListsEveryPageOfOneWorkspace) {
  for (int i = 0; i < 205; ++i) Load("m" + std::to_string(i));
  EXPECT_EQ(client_.ListModels()->size(), 205);
  const client::Client other(server_->address(), {.workspace = "other"});
  EXPECT_THAT(*other.ListModels(), ElementsAre());
  EXPECT_EQ(client::ReasonOf(other.DeleteModel("m7")), "NOT_FOUND");
}

TEST_F(Service, AnUploadThatIsCutOrGarbledStoresNothing) {
  v1::ModelService::Stub stub(client::OpenChannel(server_->address()));
  for (const bool cancel : {true, false}) {
    grpc::ClientContext context;
    v1::CreateModelResponse response;
    const auto stream = stub.CreateModel(&context, &response);
    v1::CreateModelRequest request;
    request.mutable_spec()->set_name("half");
    request.set_file(kTable);
    stream->Write(request);
    if (cancel) {
      context.TryCancel();
    } else {
      const google::protobuf::LogSilencer quiet;
      request.mutable_spec()->set_name("\xFF");
      stream->WriteLast(request, grpc::WriteOptions());
    }
    EXPECT_FALSE(stream->Finish().ok());
  }
  EXPECT_THAT(*client_.ListModels(), ElementsAre());
}

TEST_F(Service, AProducerLearnsOfABadRowAndGoesOn) {
  const std::string session = NewSession("model");
  const std::vector<int32_t> ones(100'000, 1);
  std::vector<double> reward(ones.size(), 1);
  reward[70'000] = NAN;
  client::Producer producer(client_, session);
  absl::Status status = producer.Send({ones, ones, reward, ones});
  if (status.ok()) status = producer.Flush();
  EXPECT_THAT(std::string(status.message()), HasSubstr("row 70000: reward is nan"));
  EXPECT_THAT(std::string(status.message()), HasSubstr("65536 rows of that call were applied"));
  EXPECT_EQ(client_.GetSession(session)->transitions(), 65'536);

  reward[70'000] = 1;
  ASSERT_EQ(producer.Send({ones, ones, reward, ones}), absl::OkStatus());
  ASSERT_EQ(producer.Flush(), absl::OkStatus());
  EXPECT_EQ(client_.ListSessions()->at(0).transitions(), 165'536);
  const std::vector<int32_t> one = {1};
  EXPECT_THAT(producer.Act({one}, /*greedy=*/true)->probability(), ElementsAre(1));
  v1::QueryRequest query;
  query.set_session(session);
  query.add_state(1);
  EXPECT_NEAR(client_.Query(query)->values(0), 2, 1e-6);

  ASSERT_TRUE(client_.DeleteSession(session).ok());
  EXPECT_EQ(client::ReasonOf(producer.Act({one}).status()), "NOT_FOUND");
}

TEST_F(Service, ABatchResentOnANewStreamCountsOnce) {
  const v1::StreamRequest request = OneStep(NewSession("td"), 1, 1);
  v1::SessionService::Stub stub(client::OpenChannel(server_->address()));
  for (int attempt = 0; attempt < 2; ++attempt) {
    grpc::ClientContext context;
    const auto stream = stub.Stream(&context);
    stream->WriteLast(request, grpc::WriteOptions());
    v1::StreamResponse response;
    ASSERT_TRUE(stream->Read(&response));
    EXPECT_EQ(response.safe_sequence(), 1);
    EXPECT_TRUE(stream->Finish().ok());
  }
  EXPECT_EQ(client_.GetSession(request.session())->transitions(), 1);
}

TEST_F(Service, AStreamThatWasGivenUpCannotFeedAfterARefusal) {
  const std::string session = NewSession("td");
  v1::SessionService::Stub stub(client::OpenChannel(server_->address()));
  const auto send = [&](auto& stream, uint64_t sequence, double reward) {
    v1::StreamResponse response;
    return stream.Write(OneStep(session, sequence, reward)) && stream.Read(&response);
  };
  std::array<grpc::ClientContext, 3> calls;
  const auto old = stub.Stream(&calls[0]);
  ASSERT_TRUE(send(*old, 1, 1));
  const auto refused = stub.Stream(&calls[1]);
  ASSERT_FALSE(send(*refused, 2, NAN));
  EXPECT_EQ(refused->Finish().error_code(), grpc::INVALID_ARGUMENT);
  const auto fresh = stub.Stream(&calls[2]);
  ASSERT_TRUE(send(*fresh, 2, 1));
  ASSERT_FALSE(send(*old, 3, 1));
  EXPECT_EQ(old->Finish().error_code(), grpc::CANCELLED);
  EXPECT_EQ(client_.GetSession(session)->transitions(), 2);
  EXPECT_TRUE(send(*fresh, 3, 1));
}

TEST_F(Service, RefusesAPortInUseAndAnOpenAddress) {
  EXPECT_THAT(std::string(Server::Start({.listen = server_->address()}).status().message()),
              HasSubstr("in use"));
  for (const char* address : {"0.0.0.0:0", "[::]:0", ":0"}) {
    EXPECT_THAT(std::string(Server::Start({.listen = address}).status().message()),
                HasSubstr("--insecure"));
  }
}

}  // namespace
}  // namespace markval
