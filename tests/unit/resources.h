#ifndef MARKVAL_TESTS_UNIT_RESOURCES_H_
#define MARKVAL_TESTS_UNIT_RESOURCES_H_

#include <array>

#include "server/formats/cassandra.h"
#include "server/formats/files.h"
#include "server/host/stored.h"
#include "tests/unit/asking.h"
#include "tests/unit/defined.h"

// Small resources of every stored kind, for the tests and the fuzzer that change them.
namespace markval {

struct StoredKind {
  const char* method;
  const char* features;
  double lambda = 0;
};

inline constexpr std::array kStoredKinds = {
    StoredKind{"td", "tiles:2x2", 0.5},    StoredKind{"td", "mlp:2", 0.5},
    StoredKind{"td", "tabular"},           StoredKind{"model", "tabular"},
    StoredKind{"model", "grid:2"},         StoredKind{"lstd", "grid:2", 0.5},
    StoredKind{"lstd", "fourier:1"},       StoredKind{"monte-carlo", "knn:2"},
    StoredKind{"monte-carlo", "mlp:2"},    StoredKind{"q", "grid:2", 0.5},
    StoredKind{"sarsa", "tiles:2x2", 0.5}, StoredKind{"q", "belief"},
    StoredKind{"lstd", "tabular"},         StoredKind{"q", "tabular"},
    StoredKind{"sarsa", "fourier:1"},      StoredKind{"model", ""}};

inline Pool& ResourcePool() {
  static Pool pool(1);
  return pool;
}

inline Model SmallPomdp() {
  return ReadCassandra(
             "discount: 0.5 states: a b actions: 2 observations: 2 T: 0 identity T: 1 uniform O: * "
             "0.8 0.2 0.3 0.7 R: 1 : * : a : * 1")
      .value();
}

inline std::shared_ptr<Session> NewStoredSession(const StoredKind& kind) {
  learn::Trainer::Definition made;
  made.options.method = kind.method;
  made.options.gamma = 0.96;
  made.options.features.spec = kind.features;
  made.options.lambda = kind.lambda;
  made.spaces = {Labels(), Labels(2), {{0}, {1}}};
  if (made.options.features.spec == "tabular") made.spaces = {Labels(2), Labels(2)};
  if (made.options.features.spec == "belief")
    made.options.features.pomdp = std::make_shared<Model>(SmallPomdp());
  return Session::Create({made}, ResourcePool()).value();
}

inline learn::Batch SomeSteps(const Session& session) {
  static constexpr std::array kIndices = {0, 1, 1, 0, 1, 0};
  static constexpr std::array kNumbers = {0.1, 0.9, 0.4, 0.3, 0.8, 0.6};
  static constexpr std::array kEnds = {false, false, true, false, false};
  static constexpr std::array kLanes = {0, 0, 0, 1, 2};
  const View<int32_t> indices = View<int32_t>(kIndices).first(5);
  learn::Batch batch{.action = indices,
                     .reward = View<double>(kNumbers).first(5),
                     .terminated = kEnds,
                     .lane = kLanes};
  const States path = session.dimension() == 0 ? States{kIndices} : States{{}, kNumbers, 1};
  if (session.dimension() > 1) {
    batch.observation = indices;
  } else {
    batch.state = path.Part(0, 5);
    batch.next_state = path.Part(1, 5);
  }
  return batch;
}

enum class Kind : uint8_t { kModel, kPolicy, kSession };

inline std::vector<std::pair<Kind, Store::Contents>> StoredResources() {
  Job job(ResourcePool());
  Model model = SmallPomdp();
  std::vector<std::pair<Kind, Store::Contents>> all = {{Kind::kModel, ContentsOf(model)}};
  all.emplace_back(
      Kind::kPolicy,
      ContentsOf(pomdp::MakeVectorPolicy(
                     std::get<pomdp::PomdpSolution>(*Asked(model, {}, job)).vectors, Labels())
                     .value()));
  model.sensor.reset();
  all.emplace_back(Kind::kModel, ContentsOf(model));
  for (const Definition& definition :
       {StockRules(9), Definition{.program = kWalkProgram}, Definition{.program = kQueuesProgram}})
    all.emplace_back(Kind::kModel, ContentsOf(Defined(definition, ResourcePool())));
  all.emplace_back(Kind::kModel, ContentsOf(Defined(StockRules(9), ResourcePool(), false)));
  for (const char* table : {"s,sp,low,high,r,more\na,a,0.2,0.6,1,2\na,b,0.4,0.9,0,3\n",
                            "s,sp,count,r\na,a,3,1\na,b,4,0\n"}) {
    ModelFile file(ReadOptions{});
    file.Feed(table).IgnoreError();
    all.emplace_back(Kind::kModel, ContentsOf(std::move(file).Finish().value()));
  }
  constexpr std::array kStages = {0, 0, 1, 1};
  all.emplace_back(
      Kind::kPolicy,
      ContentsOf(
          MakePolicy({{0, 0, 1}, {1, 1, 1}, {0, 1, 1}, {1, 0, 1}}, kStages, nullptr).value()));
  SessionOptions open{{{.method = "model", .gamma = 0.5}, {Labels(), Labels()}}};
  const auto on_columns = Session::Create(std::move(open), ResourcePool()).value();
  std::string log = "state_0,state_1,a,r,done\n";
  for (int i = 0; i < 200; ++i)
    log += fmt::format("{},{},{},{},{}\n", i % 7, "xy"[i % 3 % 2], i % 2, i % 7 < 3 ? i % 2 : 0,
                       i % 5 / 4);
  on_columns->ImportLog([&](LogTable& table) { return table.Feed(log); }).value();
  all.emplace_back(Kind::kSession, ContentsOf(*on_columns));
  all.emplace_back(Kind::kPolicy, ContentsOf(on_columns->SavePolicy(job).value()));
  for (const StoredKind& kind : kStoredKinds) {
    const auto session = NewStoredSession(kind);
    session->Feed("p", 1, SomeSteps(*session)).IgnoreError();
    all.emplace_back(Kind::kSession, ContentsOf(*session));
    if (const auto policy = session->SavePolicy(job); policy.ok())
      all.emplace_back(Kind::kPolicy, ContentsOf(*policy));
  }
  return all;
}

// Whether the contents were accepted. If so, it does with them what a client could.
inline bool RestoreAndUse(Kind kind, const Store::Contents& contents) {
  Job job(ResourcePool());
  std::shared_ptr<const Model> model;
  std::shared_ptr<const Policy> policy;
  std::shared_ptr<Session> session;
  if (kind == Kind::kModel) {
    if (!Restore(contents, ResourcePool(), model).ok()) return false;
    Asked(*model, {.time_limit = 0.01}, job).IgnoreError();
    for (const Parameters& changes :
         {Parameters(), Parameters{{"pay", 3}}, Parameters{{"up", 0.5}}})
      Asked(*model, {.gamma = 0.5, .time_limit = 0.01, .parameters = changes}, job).IgnoreError();
    for (const char* property : {"Rmax=? [ I=2 ]", R"(Pmin=? [ F "deadlock" ])"})
      Asked(*model, {.time_limit = 0.01, .property = property}, job).IgnoreError();
    Asked(*model, {.gamma = 0.5, .time_limit = 0.01, .reward = "more"}, job).IgnoreError();
    Asked(*model, {.gamma = 1, .time_limit = 0.01, .uncertainty = {.confidence = 0.9}}, job)
        .IgnoreError();
    if (model->built() && !model->has_intervals()) UmbOf(*model);
  } else if (kind == Kind::kPolicy) {
    if (!Restore(contents, ResourcePool(), policy).ok()) return false;
    Asked(SmallPomdp(), {.policy = policy.get(), .episodes = 100}, job).IgnoreError();
    Model seen = SmallPomdp();
    seen.sensor.reset();
    Asked(seen, {.policy = policy.get(), .horizon = 2, .occupancy = true}, job).IgnoreError();
    const std::vector<double> point(policy->rule ? policy->spaces->box.dimension() : 0, 0.5);
    int32_t action = 0;
    if (policy->rule) policy->rule->Act({{}, point, point.size()}, &action);
  } else {
    if (!Restore(contents, ResourcePool(), session).ok()) return false;
    for (const char* producer : {"p", "p", ""})
      session->Feed(producer, session->Applied(producer).sequence + 1, SomeSteps(*session))
          .IgnoreError();
    session->Query({.estimate = true}, job).IgnoreError();
    session->SavePolicy(job).IgnoreError();
  }
  return true;
}

}  // namespace markval

#endif  // MARKVAL_TESTS_UNIT_RESOURCES_H_
