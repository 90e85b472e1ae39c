// Times calls of the C++ client. See width.py.
//
//   width ADDRESS
//
// Each line of standard input is a command and its arguments, with tabs between. Messages are
// passed as files of their serialized bytes, which are read before the clock starts. Each reply is
// a line with the seconds and the size of the answer, or with `error` and the cause.

#include <algorithm>
#include <chrono>
#include <cmath>
#include <fstream>
#include <functional>
#include <iostream>
#include <map>
#include <sstream>
#include <stdexcept>

#include "markval/producer.h"

namespace markval {
namespace {

using client::Client;
using Words = std::vector<std::string>;
using Call = std::function<int64_t()>;  // What is timed. It gives the size of its answer.

void Require(bool holds, const std::string& complaint) {
  if (!holds) throw std::runtime_error(complaint);
}

void Check(const absl::Status& status) { Require(status.ok(), std::string(status.message())); }

template <typename T>
T Take(absl::StatusOr<T> result) {
  Check(result.status());
  return *std::move(result);
}

std::string Text(const std::string& path) {
  const std::ifstream file(path, std::ios::binary);
  Require(file.is_open(), "cannot read " + path);
  return (std::ostringstream() << file.rdbuf()).str();
}

template <typename Message>
Message Read(const std::string& path) {
  Message message;
  Require(message.ParseFromString(Text(path)), "cannot parse " + path);
  return message;
}

template <typename T>
std::span<const T> Span(const google::protobuf::RepeatedField<T>& column) {
  return {column.data(), static_cast<size_t>(column.size())};
}

int64_t Finite(std::span<const double> numbers) {
  return std::ranges::count_if(numbers, [](double number) { return std::isfinite(number); });
}

int64_t Solved(const v1::Answer& answer) {
  Require(answer.summary().stop_reason() == v1::STOP_REASON_CONVERGED, "not converged");
  return Finite(
      Span(answer.draws().empty() ? answer.columns().values() : answer.draws(0).values()));
}

int64_t Estimated(const Client& client, const std::string& session) {
  v1::QueryRequest query;
  query.set_session(session);
  query.set_estimate(true);
  Require(std::isfinite(Take(client.Query(query)).estimate().value()), "no finite estimate");
  const v1::Session about = Take(client.GetSession(session));
  Require(!about.diverged(), "diverged");
  return about.transitions();
}

// solve QUESTION
Call Solve(const Client& client, const Words& words) {
  return [&, question = Read<v1::Question>(words.at(1))] {
    return Solved(Take(client.Solve(question)));
  };
}

// evaluate EVALUATE_REQUEST
Call Evaluate(const Client& client, const Words& words) {
  return [&, request = Read<v1::EvaluateRequest>(words.at(1))] {
    return Solved(Take(client.Evaluate(request.question(), request.policy())));
  };
}

// learn CREATE_SESSION_REQUEST TRANSITIONS
Call Learn(const Client& client, const Words& words) {
  return [&, request = Read<v1::CreateSessionRequest>(words.at(1)),
          rows = Read<v1::Transitions>(words.at(2))] {
    Take(client.CreateSession(request.spec(), {}, request.feature_table()));
    client::Producer producer(client, request.spec().name());
    Check(producer.Send({.state = Span(rows.state()),
                         .action = Span(rows.action()),
                         .reward = Span(rows.reward()),
                         .next_state = Span(rows.next_state()),
                         .terminated = Span(rows.terminated()),
                         .state_vector = Span(rows.state_vector()),
                         .next_state_vector = Span(rows.next_state_vector()),
                         .observation = Span(rows.observation())}));
    Check(producer.Flush());
    return Estimated(client, request.spec().name());
  };
}

// import SESSION_SPEC LOG
Call Import(const Client& client, const Words& words) {
  return [&, spec = Read<v1::SessionSpec>(words.at(1))] {
    Take(client.CreateSession(spec));
    std::ifstream file(words.at(2), std::ios::binary);
    Take(client.ImportLog(spec.name(), file));
    return Estimated(client, spec.name());
  };
}

// create CREATE_MODEL_REQUEST
Call Create(const Client& client, const Words& words) {
  return [&, request = Read<v1::CreateModelRequest>(words.at(1))] {
    const v1::ModelColumns& rows = request.columns();
    const client::ModelArrays arrays{Span(rows.state()),      Span(rows.action()),
                                     Span(rows.reward()),     Span(rows.successors()),
                                     Span(rows.next_state()), Span(rows.probability())};
    return Take(client.CreateModel(request.spec(), arrays)).transitions();
  };
}

// load NAME FILE [LABELS STATE_REWARDS]
Call Load(const Client& client, const Words& words) {
  return [&] {
    v1::ModelSpec spec;
    spec.set_name(words.at(1));
    std::ifstream file(words.at(2), std::ios::binary);
    client::Companions others;
    if (words.size() > 3) others = {Text(words[3]), Text(words.at(4))};
    return Take(client.LoadModel(spec, file, others)).transitions();
  };
}

// define CREATE_MODEL_REQUEST
Call Define(const Client& client, const Words& words) {
  return [&, request = Read<v1::CreateModelRequest>(words.at(1))] {
    return Take(client.DefineModel(request.spec(), request.rules())).states();
  };
}

// program NAME FILE
Call Program(const Client& client, const Words& words) {
  return [&] {
    v1::ModelSpec spec;
    spec.set_name(words.at(1));
    std::ifstream file(words.at(2));
    return Take(client.LoadModel(spec, file)).states();
  };
}

// policy NAME FILE
Call Policy(const Client& client, const Words& words) {
  return [&] {
    v1::PolicySource policy;
    policy.set_file(Text(words.at(2)));
    return Take(client.CreatePolicy(words.at(1), policy)).states();
  };
}

// export MODEL
Call Export(const Client& client, const Words& words) {
  return [&] { return Take(client.ReadModel(words.at(1))).outcomes().state_size(); };
}

// values QUERY_REQUEST
Call Values(const Client& client, const Words& words) {
  return [&, request = Read<v1::QueryRequest>(words.at(1))] {
    return Finite(Span(Take(client.Query(request)).values()));
  };
}

// estimate SESSION
Call Estimate(const Client& client, const Words& words) {
  return [&] {
    v1::QueryRequest query;
    query.set_session(words.at(1));
    query.set_estimate(true);
    const v1::Range interval = Take(client.Query(query)).estimate().interval();
    return interval.low() < interval.high() && std::isfinite(interval.high() - interval.low());
  };
}

// act ACT_REQUEST
Call Act(const Client& client, const Words& words) {
  return [&, request = Read<v1::ActRequest>(words.at(1))] {
    return Take(client.Act(request)).action_size();
  };
}

// explore STREAM_REQUEST, with a round trip for each state
Call Explore(const Client& client, const Words& words) {
  return [&, request = Read<v1::StreamRequest>(words.at(1))] {
    client::Producer producer(client, request.session());
    int64_t actions = 0;
    for (const int32_t& state : request.act_on())
      actions += Take(producer.Act({.state = {&state, 1}})).action_size();
    return actions;
  };
}

// simulate SIMULATE_REQUEST
Call Simulate(const Client& client, const Words& words) {
  return [&, request = Read<v1::SimulateRequest>(words.at(1))] {
    return Take(client.Simulate(request)).transitions().action_size();
  };
}

// update UPDATE_BELIEFS_REQUEST
Call Update(const Client& client, const Words& words) {
  return [&, request = Read<v1::UpdateBeliefsRequest>(words.at(1))] {
    return Finite(Span(Take(client.UpdateBeliefs(request)).belief()));
  };
}

// track UPDATE_BELIEFS_REQUEST, whose actions and observations are one history
Call Track(const Client& client, const Words& words) {
  return [&, history = Read<v1::UpdateBeliefsRequest>(words.at(1))] {
    v1::UpdateBeliefsRequest step;
    step.set_model(history.model());
    step.add_action(0);
    step.add_observation(0);
    for (int i = 0; i < history.action_size(); ++i) {
      step.set_action(0, history.action(i));
      step.set_observation(0, history.observation(i));
      *step.mutable_belief() = Take(client.UpdateBeliefs(step)).belief();
    }
    return Finite(Span(step.belief()));
  };
}

int Main(const Words& arguments) {
  const std::map<std::string, decltype(&Solve)> commands = {
      {"solve", Solve},     {"evaluate", Evaluate}, {"learn", Learn},       {"import", Import},
      {"create", Create},   {"load", Load},         {"policy", Policy},     {"export", Export},
      {"values", Values},   {"estimate", Estimate}, {"act", Act},           {"update", Update},
      {"explore", Explore}, {"track", Track},       {"simulate", Simulate}, {"define", Define},
      {"program", Program}};
  const Client client(arguments.at(1));
  Check(client.CheckHealth());  // So that no call pays for connecting.
  for (std::string line; std::getline(std::cin, line); std::cout.flush()) {
    Words words;
    std::istringstream parts(line);
    for (std::string word; std::getline(parts, word, '\t');) words.push_back(word);
    try {
      const Call call = commands.at(words.at(0))(client, words);
      const auto start = std::chrono::steady_clock::now();
      const int64_t size = call();
      const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
      std::cout << seconds.count() << ' ' << size << '\n';
    } catch (const std::exception& error) {
      std::string cause = error.what();
      std::ranges::replace(cause, '\n', ' ');
      std::cout << "error " << cause << '\n';
    }
  }
  return 0;
}

}  // namespace
}  // namespace markval

int main(int argc, char** argv) { return markval::Main({argv, argv + argc}); }
