// The engine's methods, each alone, and how work is shared among them.

#include <cmath>
#include <numeric>

#include "server/core/bellman/finite_operator.h"
#include "server/core/bellman/graph.h"
#include "server/core/engine/core_states.h"
#include "server/core/engine/in_order.h"
#include "server/core/engine/linear_solver.h"
#include "server/core/engine/small.h"
#include "server/core/engine/sweeps.h"
#include "tests/unit/oracle.h"

namespace markval::engine {
namespace {

class EngineTest : public testing::Test {
 protected:
  void Make(const Recipe& recipe) { Take(RandomInstance(recipe, random_)); }
  void Take(Instance instance) {
    instance_ = std::move(instance);
    model_ = Build(instance_.states, instance_.pairs).value();
  }
  bellman::Problem problem() const { return {model_.dynamics, model_.reward}; }
  Exact Optimum(double gamma) const {
    return OptimalValues(instance_, instance_.Taking(std::vector(instance_.states, 0)), gamma);
  }

  std::mt19937_64 random_{2};
  Instance instance_{};
  Model model_;
  Job job_{TestPool()};
  Monitor monitor_{{}, job_};
};

class LinearMethod : public EngineTest, public testing::WithParamInterface<Method> {};

TEST_P(LinearMethod, SolvesAPolicysEquationsAlone) {
  constexpr double kGamma = 0.98;
  for (const auto& [shape, states] : {std::pair(Shape::kAnywhere, 200),
                                      {Shape::kRing, 300},
                                      {Shape::kGrid, 900},
                                      {Shape::kReset, 300},
                                      {Shape::kLine, 9000}}) {
    SCOPED_TRACE(static_cast<int>(shape));
    Make({.shape = shape, .states = states, .ending = 0.01});
    const std::vector<double> weights = RandomWeights(instance_, random_);
    const Array<double> shares = PairWeights(instance_.AsPolicy(weights), model_).value();
    bellman::FiniteOperator bellman({model_.dynamics, model_.reward, shares}, job_);
    Array<double> reward(states);
    bellman.Apply(kGamma, {}, reward, 0);
    LinearSolver::Memory memory{.only = GetParam()};
    const LinearSolver::Result found =
        LinearSolver(bellman.Linearize(), kGamma, memory, monitor_).Solve(reward, {1e-11});
    EXPECT_TRUE(found.reached);
    EXPECT_LE(Distance(found.x, PolicyValues(instance_, weights, kGamma)), 1e-8);
  }
  ASSERT_EQ(monitor_.phases().size(), 1);
  EXPECT_EQ(monitor_.phases()[0].method, GetParam());
}

TEST_F(EngineTest, ABandIsFactorisedAndAGridIsForeseenOrGivenUp) {
  for (const Shape shape :
       {Shape::kLine, Shape::kRing, Shape::kReset, Shape::kForward, Shape::kGrid}) {
    Make({.shape = shape, .states = 2500, .ending = 0.01});
    const std::vector<double> weights = RandomWeights(instance_, random_);
    const Array<double> shares = PairWeights(instance_.AsPolicy(weights), model_).value();
    bellman::FiniteOperator bellman({model_.dynamics, model_.reward, shares}, job_);
    Array<double> reward(instance_.states);
    bellman.Apply(0.99, {}, reward, 0);
    bellman::Transitions matrix = bellman.Linearize();
    numeric::LuFactors::Plan plan = numeric::LuFactors::OfBand(matrix.Read());
    const double cheap = 60 * matrix.product_work();
    ASSERT_EQ(plan.work < cheap, shape != Shape::kGrid) << static_cast<int>(shape);
    if (shape == Shape::kGrid) plan.work = cheap;
    double work = 0;
    const auto band = numeric::LuFactors::Of(matrix.Read(), 0.99, plan, work, job_);
    ASSERT_EQ(band.has_value(), shape != Shape::kGrid) << static_cast<int>(shape);
    EXPECT_LE(work, 3 * plan.work);
    if (!band) continue;
    Array<double> x(instance_.states, 0);
    band->AddSolution(reward, x);
    EXPECT_LE(Distance(x, PolicyValues(instance_, weights, 0.99)), 1e-11);
  }
}

TEST_F(EngineTest, DissectionGivesFactorsOfAnyShapeThatIsNotTooDense) {
  for (int number = 0; number < static_cast<int>(Shape::kCount); ++number) {
    SCOPED_TRACE(number);
    const auto shape = static_cast<Shape>(number);
    Make({.shape = shape, .states = shape == Shape::kAnywhere ? 400 : 900, .ending = 0.01});
    const std::vector<double> weights = RandomWeights(instance_, random_);
    const Array<double> shares = PairWeights(instance_.AsPolicy(weights), model_).value();
    bellman::FiniteOperator bellman({model_.dynamics, model_.reward, shares}, job_);
    Array<double> reward(instance_.states);
    bellman.Apply(0.99, {}, reward, 0);
    LinearSolver::Memory memory;
    LinearSolver solver(bellman.Linearize(), 0.99, memory, monitor_);
    EXPECT_FALSE(solver.BeExact(solver.product_work()));
    bellman::Transitions matrix = bellman.Linearize();
    const auto plan = numeric::LuFactors::OfDissection(matrix.Read(), 1e10, job_);
    if (!plan) {
      EXPECT_THAT(shape, testing::AnyOf(Shape::kAnywhere, Shape::kIslands));
      continue;
    }
    double work = 0;
    Array<double> x(instance_.states, 0);
    numeric::LuFactors::Of(matrix.Read(), 0.99, *plan, work, job_).value().AddSolution(reward, x);
    EXPECT_LE(Distance(x, PolicyValues(instance_, weights, 0.99)), 1e-11);
  }
}

// A queue with three rates of service, in its own order and scattered.
TEST_F(EngineTest, AChainAlongOneAxisTakesFewProducts) {
  constexpr int32_t kStates = 5000;
  for (const int32_t stride : {1, 1237}) {
    Instance queue{kStates};
    const auto number = [&](int32_t s) { return std::clamp(s, 0, kStates - 1) * stride % kStates; };
    for (int32_t s = 0; s < kStates; ++s) {
      for (int32_t action = 0; const double rate : {0.2, 0.34, 0.6}) {
        queue.pairs.push_back(
            {number(s),
             action++,
             -(10.0 * s / kStates + 5 * rate * rate),
             {{number(s + 1), 0.33}, {number(s - 1), rate}, {number(s), 0.67 - rate}}});
      }
    }
    std::ranges::stable_sort(queue.pairs, {}, &Pair::state);
    Take(queue);
    const Solution found = Solved(model_, {.gamma = 0.999}).value();
    EXPECT_LE(Distance(found.values, Optimum(0.999)), found.error_bound);
    double work = 0;
    for (const Phase& phase : found.phases) work += phase.work;
    EXPECT_LT(work, 600 * static_cast<double>(model_.dynamics.transitions));
  }
}

// Each round is a path, from which a step can lead back to its start or on to a later round. The
// last leads to the first.
TEST_F(EngineTest, RoundsThatStartAgainAreFactorisedInTheirOwnOrder) {
  constexpr int32_t kRounds = 60;
  constexpr int32_t kSteps = 400;
  Instance rounds{kRounds * kSteps};
  for (int32_t s = 0; s < rounds.states; ++s) {
    const int32_t start = s / kSteps * kSteps;
    const int32_t later = (start + (1 + s % 3) * kSteps) % rounds.states;
    const auto step = [&](int32_t by) { return std::min(s + by, start + kSteps - 1); };
    rounds.pairs.push_back(
        {s, 0, std::sin(s), {{step(2), 0.45}, {step(3), 0.45}, {start, 0.08}, {later, 0.02}}});
  }
  Take(rounds);
  const Solution found = Solved(model_, {.gamma = 0.9999}).value();
  EXPECT_LE(Distance(found.values, Optimum(0.9999)), found.error_bound);
  double work = 0;
  for (const Phase& phase : found.phases) work += phase.work;
  EXPECT_LT(work, 200 * static_cast<double>(model_.dynamics.transitions));
}

INSTANTIATE_TEST_SUITE_P(Each, LinearMethod,
                         testing::Values(Method::kIteration, Method::kKrylov, Method::kGaussSeidel,
                                         Method::kModifiedIlu, Method::kFlowOrder,
                                         Method::kMultigrid, Method::kElimination));

TEST_F(EngineTest, SweepsSolveAFunnel) {
  Make({.shape = Shape::kFunnel, .states = 900, .highest_reward = -0.1});
  Array<double> v(900, PessimisticValue(problem(), 0.99));
  const Order order = OutwardOrder(problem(), 0.99, monitor_);
  EXPECT_TRUE(SweepInOrder(problem(), 0.99, order, 1e-11, {100}, v, monitor_));
  EXPECT_LE(Distance(v, Optimum(0.99)), 1e-8);
}

TEST_F(EngineTest, ComponentsAreSolvedInOrderWhateverTheNumbering) {
  // Rings of 1, 5 and 100 states in turn, each of which leaks into the next.
  Instance chain{10 * 106};
  const auto scatter = [&](int32_t state) { return state * 7919 % chain.states; };
  for (int32_t first = 0, ring = 0; first < chain.states; ++ring) {
    const int32_t size = std::array{1, 5, 100}[ring % 3];
    for (int32_t s = first; s < first + size; ++s) {
      const int32_t round = scatter(first + (s - first + 1) % size);
      const int32_t onward = scatter(std::min(first + size, chain.states - 1));
      for (const int32_t action : {0, 1}) {
        const double leak = 0.01 + 0.2 * action;
        chain.pairs.push_back(
            {scatter(s), action, std::sin(s + action), {{round, 1 - leak}, {onward, leak}}});
      }
    }
    first += size;
  }
  std::ranges::stable_sort(chain.pairs, {}, &Pair::state);
  Take(chain);
  EXPECT_FALSE(SolveInOrder(problem(), 0.99, 99, 1e-11, monitor_));
  EXPECT_LE(Distance(SolveInOrder(problem(), 0.99, 100, 1e-11, monitor_).value(), Optimum(0.99)),
            1e-8);
}

TEST_F(EngineTest, AnAcyclicModelTakesOnePass) {
  Make({.shape = Shape::kForward, .states = 3000});
  const Solution found = Solved(model_, {.gamma = 0.999}).value();
  EXPECT_EQ(found.iterations, 3);  // With a backup before it, and one after.
  EXPECT_LE(Distance(found.values, Optimum(0.999)), found.error_bound);
}

TEST_F(EngineTest, TheCoreOfAPolicyGivesAllItsValues) {
  Make({.shape = Shape::kReset, .states = 500});
  Array<int32_t> choice(model_.dynamics.first_pair.begin() + 1, model_.dynamics.first_pair.end());
  std::vector<double> weights(model_.reward.size(), 0);
  for (int32_t& pair : choice) weights[--pair] = 1;
  const Exact exact = PolicyValues(instance_, weights, 0.9);
  const bellman::Problem own = problem();
  const SparseRows matrix = bellman::PolicyRows(model_.dynamics, {choice}, {}, {}, job_);
  for (const Core::Policy& policy :
       {Core::Policy{own, choice}, Core::Policy{own, choice, &matrix}}) {
    const Core core = Core::Find(policy, 1, job_).value();
    EXPECT_LT(core.states().size(), 50);
    Array<double> v(500, NAN);
    for (const int32_t state : core.states()) v[state] = static_cast<double>(exact[state]);
    core.Complete(policy, 0.9, v, job_);
    EXPECT_LE(Distance(v, exact), 1e-12);
  }
}

TEST_F(EngineTest, ASmallProblemRecoversFromAPolicyThatNeverEnds) {
  Take({2, {{0, 0, -1, {{1, 1}}}, {1, 0, -1, {{0, 1}}}, {1, 1, -9, {{0, 0.5}}, 0.5}}});
  EXPECT_THAT(SolveSmall(problem(), 1, monitor_), Near({-20, -19}, 1e-12));
}

TEST_F(EngineTest, PassingOverPairsChangesNoBackup) {
  for (const double ending : {0.0, 0.1}) {
    Make({.shape = Shape::kIslands, .states = 400, .most_actions = 20, .ending = ending});
    ASSERT_TRUE(bellman::Screen::Pays(model_.dynamics));
    bellman::FiniteOperator screened(problem(), job_);
    Array<double> v(400, 0);
    Array<double> next(400);
    Array<double> plain(400);
    for (int step = 0; step < 60; ++step, v.swap(next)) {
      if (step % 20 == 19) v[random_() % 400] += 3;
      screened.Apply(0.9, v, next, 1e-3);
      ASSERT_LE(Distance(next, Backup(instance_, 0.9,
                                      Eigen::VectorXd::Map(v.data(), 400).cast<long double>())),
                1e-13);
      bellman::FiniteOperator fresh(problem(), job_);
      fresh.Apply(0.9, v, plain, 1e-3);
      ASSERT_EQ(screened.choice(), fresh.choice());
    }
  }
}

// Each room is an end component, which shows only once the one before has been cut off.
TEST_F(EngineTest, NestedEndComponentsAreFoundInFewRounds) {
  constexpr int32_t kRooms = 20'000;
  Instance rooms{2 * kRooms};
  for (int32_t door = 2; door < rooms.states; door += 2) {
    rooms.pairs.push_back({door, 0, 0, {{door + 1, 1}}});
    rooms.pairs.push_back(
        {door, 1, 0, {{door - 2, 0.5}, {std::min(door + 2, rooms.states - 2), 0.5}}});
    rooms.pairs.push_back({door + 1, 0, 0, {{door, 1}}});
  }
  Take(rooms);
  const bellman::Graph graph(model_.dynamics, job_);
  Flags staying = graph.AllPairs();
  EXPECT_EQ(graph.EndComponents(staying).count, kRooms - 1);
  EXPECT_EQ(std::ranges::count(staying, 1), 2 * (kRooms - 1));
}

TEST(Scheduler, FollowsWhatItMeasuresAndTakesAChoiceBack) {
  Scheduler::Offers offers;
  offers.fill({.setup = 1e12, .step = 1, .hoped_steps = 10, .trial_steps = 4, .credit = 1});
  offers[0].setup = offers[1].setup = 0;
  Scheduler scheduler(Method::kIteration);
  // The steps that plain iteration gets, where it and the Krylov method gain so many digits in
  // each.
  const auto share = [&](std::array<double, 2> gains) {
    int plain = 0;
    for (int step = 0; step < 1000; ++step) {
      const auto method = static_cast<size_t>(scheduler.Choose(offers, {9, 1, 1e6, true}));
      scheduler.Record(gains.at(method), 1);
      plain += method == 0 ? 1 : 0;
    }
    return plain;
  };
  EXPECT_EQ(share({0.1, 0.2}), 1000);
  EXPECT_LT(share({0.001, 0.1}), 900);
  EXPECT_LT(share({0.001, 0.1}), 50);
  share({0.05, 0});
  EXPECT_GT(share({0.05, 0}), 900);
}

// The work of modified policy iteration with 20 steps to a policy, until the span proves 1e-6.
double PlainWork(const Model& model, double gamma, double most, Job& job) {
  const Dynamics& dynamics = model.dynamics;
  bellman::FiniteOperator bellman({dynamics, model.reward}, job);
  Array<double> v(dynamics.states(), 0);
  Array<double> next(v.size());
  double work = 0;
  for (; work < most; v.swap(next)) {
    work += bellman.work();
    if (bellman.Apply(gamma, v, next, 0).Radius(dynamics.leaks) <= 1e-6 * (1 - gamma)) break;
    const SparseRows rows = bellman::PolicyRows(dynamics, {bellman.choice()}, {}, {}, job);
    work += 2 * bellman::ProductWork(v.size(), rows.column.size());
    for (int step = 0; step < 20; ++step) {
      v.swap(next);
      for (size_t s = 0; s < v.size(); ++s) {
        const int32_t pair = bellman.choice()[s];
        next[s] = pair < 0 ? 0 : model.reward[pair] + gamma * rows.Times(s, v.data());
      }
      work += bellman::ProductWork(v.size(), rows.column.size() + v.size());
    }
  }
  return work;
}

class WorkProperty : public EngineTest {};

TEST_F(WorkProperty, NeverThreeTimesThatOfPlainIterationOnLargeModels) {
  const auto one_of = [&](std::initializer_list<double> all) {
    return all.begin()[random_() % all.size()];
  };
  for (int trial = 0; trial < Trials(320); ++trial) {
    SCOPED_TRACE(trial);
    Make({.shape = static_cast<Shape>(trial % static_cast<int>(Shape::kCount)),
          .states = static_cast<int32_t>(one_of({100, 700, 4000})),
          .most_actions = static_cast<int>(one_of({1, 2, 4, 12})),
          .ending = one_of({0, 0, 0.01, 0.5}),
          .terminal = one_of({0, 0, 0.01}),
          .zero_rewards = one_of({0, 0, 0.99})});
    const double gamma = one_of({0.5, 0.9, 0.99, 0.999, 0.99999});
    double work = 0;
    const Solution found = Solved(model_, {.gamma = gamma}).value();
    for (const Phase& phase : found.phases) work += phase.work;
    EXPECT_LE(work, 3 * PlainWork(model_, gamma, work, job_));
  }
}

}  // namespace
}  // namespace markval::engine
