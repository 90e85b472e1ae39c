#ifndef MARKVAL_SERVER_CORE_ENGINE_TUNING_H_
#define MARKVAL_SERVER_CORE_ENGINE_TUNING_H_

#include <cstddef>

namespace markval::engine {

// The engine's constants. They change how long a solve takes, and never what it proves.
struct Tuning {
  // Up to so many unknowns, elimination costs less than finding out what else would work.
  static constexpr size_t kSmall = 64;
  // The first search for components gives up at one larger than this, so that on a model with long
  // cycles it costs next to nothing.
  static constexpr size_t kLargestAtFirst = 8;
  // The second gives up at one with more than this share of the states.
  static constexpr double kLargestLater = 0.125;
  // Setting a core apart costs about so many products of its own rows. So the share of the states
  // that it may have grows with the cost of an evaluation, within these limits.
  static constexpr double kProductsToCutACore = 15;
  static constexpr double kLargestCoreAtFirst = 0.25;
  static constexpr double kLargestCore = 0.7;
  static constexpr double kProductsToSeekACore = 80;  // The search costs about three.

  // A splitting is patched if the policy has changed in no more than one of so many states.
  static constexpr size_t kStatesToAPatch = 40;

  // The factors of a band matrix cost at least so many products.
  static constexpr double kLeastProductsOfABand = 10;
  // Their cost is predicted, and they then solve exactly, so a trial risks only this share of it.
  static constexpr double kBandRisk = 0.5;
  // Factors that are only hoped to be small are tried as if they cost so many times as much, and
  // again once all the work has grown by this factor.
  static constexpr double kLittleFillRisk = 1.5;
  static constexpr double kStaleAfterAFalseHope = 8;
  // About how many policies it takes where each is evaluated exactly.
  static constexpr double kExactPolicies = 5;

  // Policy iteration wanders if so many policies have failed to halve the residual, and it is so
  // many times its least.
  static constexpr int kWanderingPolicies = 5;
  static constexpr double kWandering = 4;
  // An exact evaluation may then cost this share of the work that was lost, if that share covers
  // the search for an order.
  static constexpr double kShareOfLostWork = 0.5;
  static constexpr double kProductsToSeekAnOrder = 50;

  // A policy that will change again is evaluated until its residual falls by this factor.
  static constexpr double kForcing = 0.15;
  // Where the next residual shows nearly all of that gain, the factor is squared, down to this.
  static constexpr double kLeastForcing = 1e-4;
  // A Krylov method may gain so many more digits, if they are cheap.
  static constexpr double kMostPolishing = 2;
  // After so many policies in a row that fail to halve the residual, the factor shrinks with each.
  // The errors of the evaluations then have a finite sum, so that policies cannot circle for ever.
  static constexpr int kLoosePolicies = 8;
  static constexpr double kTightening = 0.8;
  // The work that a policy gets at first: so many backups, and at least so many of its own
  // products.
  static constexpr double kFirstBackups = 1.5;
  static constexpr double kFirstProducts = 6;
  // It grows by this factor whenever a policy ran out of work, and still accounts for this share of
  // the next residual.
  static constexpr double kBudgetGrowth = 2;
  static constexpr double kLimitingShare = 0.5;
  // About how many policies it takes to gain a digit.
  static constexpr double kPoliciesToADigit = 2;

  // A method that may finish with work h is tried once (work so far) * (work forecast) exceeds this
  // many times h^2: at once where the forecast is dire, and late where it is only somewhat worse.
  static constexpr double kReluctance = 1.5;
  // That work for ordered sweeps and for solving by components, for each transition.
  static constexpr double kSweepsHope = 300;
  static constexpr double kSweepsHopeInADiffusion = 5000;
  static constexpr double kComponentsHope = 100;
  // Sweeps need a copy of each pair, which is too dear with more than so many to a state.
  static constexpr size_t kMostPairsToSweep = 16;
  // With no more states than this at each distance from the best, a model lies along one axis.
  static constexpr ptrdiff_t kThinLayer = 16;
  // Over fewer steps than this, the order of sweeps hardly matters.
  static constexpr int kShortWay = 32;

  // Plain sweeps are judged after every so many, and go on while their forecast is below what
  // the other methods usually cost, in such sweeps.
  static constexpr int kSweepsToAForecast = 8;
  static constexpr double kMostPlainSweeps = 150;
  // The same for rounds of optimistic sweeps, which also prove the bound.
  static constexpr int kMostOptimisticSweeps = 100;
  static constexpr int kSweepsToAPolicy = 3;  // Once they have given way to policy iteration.
  // Policy iteration crawls if so many policies have failed to halve the residual, and a full
  // evaluation has changed its logarithm by less than this.
  static constexpr int kCrawlingPolicies = 2;
  static constexpr double kSteady = 0.3;
  // A sweep then helps if the share of moves that go to later states is so far from a half.
  static constexpr double kLeastTrend = 0.2;
  // With no such trend it takes a sweep each way, which waits for so many policies.
  static constexpr int kPoliciesToSweepBothWays = 6;
  // An evaluation is as good as exact if no backup lowers a value by this share of the residual.
  static constexpr double kAsGoodAsExact = 0.01;

  // Steps in a row that may fail to halve the residual. Policy iteration can need many.
  static constexpr int kPolicyPatience = 40;
  static constexpr int kSweepPatience = 8;
  // Retreats to value iteration without progress, each with more patience, before giving up.
  static constexpr int kMostSetbacks = 5;

  // The steps that each method usually needs to gain a digit, on a matrix that suits it or not.
  static constexpr double kIterationHope = 10;
  static constexpr double kKrylovHope = 8;
  static constexpr double kKrylovHopeIfManySlow = 60;
  static constexpr double kSeidelHope = 6;
  static constexpr double kSeidelHopeOneWay = 3;
  static constexpr double kSeidelHopeInADiffusion = 18;
  static constexpr double kIluHope = 20;
  static constexpr double kIluHopeInADiffusion = 6;
  static constexpr double kFlowHope = 25;
  static constexpr double kFlowHopeIfCertain = 1;
  static constexpr double kMultigridHope = 4;
  static constexpr double kEliminationHope = 0.5;
  static constexpr double kWidestDiffusion =
      30;  // Entries to a row. With more, errors spread fast.
  static constexpr double kNearlyCertain = 0.85;  // The mean chance of a row's likeliest move.
  static constexpr double kSampledShare = 0.03;   // The error of such a share, from a sample.
  // Moves go one way if the share that goes up is this far from a half.
  static constexpr double kOneWay = 0.4;
  // The steps of a first trial. A Krylov method gains in bursts, so it needs more.
  static constexpr int kShortTrial = 4;
  static constexpr int kFlowTrial = 6;
  static constexpr int kTrial = 10;
  static constexpr int kLongTrial = 14;
  // A hope counts as this share of a trial's evidence or, for the cheap methods, as so many steps.
  static constexpr double kCredit = 0.33;
  static constexpr double kKrylovCredit = 1;
  static constexpr double kIterationCredit = 1.3;
  // Where BiCGStab alone needs more steps than this to a digit, Gauss-Seidel and modified ILU
  // seldom lose to it. A trial of one then risks only this share of the work that it would need.
  static constexpr double kSlowKrylov = 10;
  static constexpr double kSplittingRisk = 0.25;
  // A Krylov method loses its space when it stops, so it may take so many times a policy's work.
  static constexpr double kKrylovOverrun = 4;

  // A rival takes over if its forecast is below this share of the current method's.
  static constexpr double kSwitchingGain = 0.7;
  // In a rough solve, a method with no preconditioner shrinks the residual far more than the error.
  // Once one with a preconditioner has been needed, its digits count for this much less.
  static constexpr double kShallowDigits = 4;
  // A method that has lost may be tried again once all the work has grown by this factor.
  static constexpr double kStaleAfter = 3;
  // It keeps only this share of the credit that it had for what was hoped of it.
  static constexpr double kLosersCredit = 0.25;
  // All goes badly when the forecast is this many times the work so far.
  static constexpr double kDire = 4;
  // A linear solve gives up after this many times the work of a trial of every method, if its
  // residual has not halved meanwhile.
  static constexpr double kFruitlessRounds = 4;
};

}  // namespace markval::engine

#endif  // MARKVAL_SERVER_CORE_ENGINE_TUNING_H_
