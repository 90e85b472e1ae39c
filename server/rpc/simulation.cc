#include "server/rpc/simulation.h"

#include <deque>
#include <numeric>
#include <valarray>

#include "server/core/model/simulator.h"
#include "server/core/pomdp/rollouts.h"
#include "server/core/question/simulation.h"
#include "server/rpc/policy_upload.h"
#include "server/rpc/rows.h"
#include "server/rpc/rules.h"

namespace markval {
namespace {

using question::Simulation;
using SimulateStream = grpc::ServerReaderWriter<v1::SimulateResponse, v1::SimulateRequest>;

constexpr int32_t kUsualMostSteps = 1000;

// What both calls ask for.
struct Setting {
  Simulation::Options Options(bool points) const {
    return {reward, max_steps, seed, points, policy.get(), formulas ? &*formulas : nullptr};
  }

  question::Variant variant;
  size_t reward;
  int32_t max_steps;
  uint64_t seed;
  std::shared_ptr<const Policy> policy;
  std::optional<rules::Formulas> formulas;
};

template <typename Requests>
absl::StatusOr<Setting> ReadSetting(Host& host, const std::string& workspace,
                                    grpc::ServerContext& context, Requests& requests) {
  const auto first = requests.first();
  Setting setting{.max_steps = first.max_steps() == 0 ? kUsualMostSteps : first.max_steps(),
                  .seed = first.seed()};
  ASSIGN_OR_RETURN(setting.variant.model, host.models().Get(workspace, first.model()));
  RETURN_IF_ERROR(CheckNotOnCluster(*setting.variant.model));
  RETURN_IF_ERROR(CheckRewards(*setting.variant.model, /*needed=*/false));
  ASSIGN_OR_RETURN(setting.reward, question::FindReward(*setting.variant.model, first.reward()));
  PolicyUpload upload(PolicyUpload::kForAModel);
  RETURN_IF_ERROR(
      requests.ForEach([&](const auto& request) { return upload.Add(request.policy()); }));
  ASSIGN_OR_RETURN(setting.formulas, upload.TakeFormulas());
  ASSIGN_OR_RETURN(setting.policy, std::move(upload).Finish(host, workspace));
  if (const auto stages = static_cast<int32_t>(setting.policy ? setting.policy->stages.size() : 0);
      stages > 0)
    setting.max_steps = first.max_steps() == 0 ? stages : std::min(setting.max_steps, stages);
  Job job(host.pool(), [&] { return context.IsCancelled(); });
  ASSIGN_OR_RETURN(setting.variant, question::WithParameters(setting.variant.model,
                                                             Decode(first.parameters()), job));
  return setting;
}

template <typename Source>
absl::Status SendEpisodes(SimulateStream& stream, const Model& model, bool valuations,
                          absl::StatusOr<Source> simulator) {
  RETURN_IF_ERROR(simulator.status());
  return SendRows<v1::SimulateResponse>(
      &stream, model, valuations, [&](v1::SimulateResponse& response) {
        v1::Transitions& rows = *response.mutable_transitions();
        while (!simulator->done() && rows.action_size() < kRowsToAMessage) {
          const Simulator::Step& step = simulator->Next();
          if (model.sensor) {
            rows.add_observation(step.observation);
          } else {
            rows.add_state(step.transition.state);
            rows.add_next_state(step.transition.reached());
          }
          rows.add_action(step.transition.action);
          rows.add_reward(step.transition.reward);
          rows.add_terminated(step.terminated);
          rows.add_truncated(step.truncated);
          rows.add_lane(step.episode);
          rows.add_probability(step.chance);
          if (model.uniform_rate > 0) rows.add_holding_time(step.holding_time);
        }
        return !simulator->done();
      });
}

// Runs blocks of episodes side by side, and gives them one after another.
class EpisodesInOrder {
 public:
  EpisodesInOrder(Simulation& simulation, const SimulateOptions& options)
      : simulation_(simulation),
        episodes_(options.episodes),
        block_(std::clamp<size_t>(kMostHeld / options.max_steps, 1, rules::Episodes::kMostLanes)) {}

  // Returns whether more will follow.
  absl::StatusOr<bool> Fill(v1::Transitions& rows) {
    constexpr int kMostNumbers = 1 << 16;
    while (rows.action_size() < kRowsToAMessage / 2 && rows.state_vector_size() < kMostNumbers) {
      if (sent_ == order_.size()) RETURN_IF_ERROR(Run());
      if (order_.empty()) return false;
      Add(order_[sent_++], rows);
    }
    return true;
  }

 private:
  static constexpr size_t kMostHeld = 1 << 17;

  // Only a lone episode is ever stopped part of the way.
  absl::Status Run() {
    log_ = {};
    for (size_t i = simulation_.size() > 0 ? block_ : 0; i < block_ && begun_ < episodes_; ++i)
      RETURN_IF_ERROR(simulation_.Begin(begun_++));
    while (simulation_.size() > 0 && log_.size() < kMostHeld)
      RETURN_IF_ERROR(simulation_.Advance(log_));
    order_ = numeric::GroupBy(block_, [&](const auto& add) {
               for (size_t i = 0; i < log_.size(); ++i)
                 add(log_.lane[i] % block_, static_cast<int32_t>(i));
             }).items;
    sent_ = 0;
    return absl::OkStatus();
  }

  void Add(size_t i, v1::Transitions& rows) const {
    const States state = log_.state.view().Part(i, 1);
    const States next = log_.next_state.view().Part(i, 1);
    rows.mutable_state()->Add(state.index.begin(), state.index.end());
    rows.mutable_next_state()->Add(next.index.begin(), next.index.end());
    rows.mutable_state_vector()->Add(state.numbers.begin(), state.numbers.end());
    rows.mutable_next_state_vector()->Add(next.numbers.begin(), next.numbers.end());
    rows.add_action(log_.action[i]);
    rows.add_reward(log_.reward[i]);
    rows.add_terminated(log_.terminated[i] != 0);
    rows.add_truncated(log_.truncated[i] != 0);
    rows.add_lane(log_.lane[i]);
    rows.add_probability(log_.probability[i]);
    if (!log_.holding_time.empty()) rows.add_holding_time(log_.holding_time[i]);
  }

  Simulation& simulation_;
  const int32_t episodes_;
  const size_t block_;
  int32_t begun_ = 0;
  Simulation::Log log_;
  Array<int32_t> order_;
  size_t sent_ = 0;
};

// Feeds a session, as a producer of its own.
class Training {
 public:
  Training(Session& session, Simulation& simulation, int64_t steps, size_t lanes,
           Journal::Cancel cancelled)
      : session_(session),
        simulation_(simulation),
        left_(steps),
        returns_(lanes),
        cancelled_(std::move(cancelled)) {
    for (size_t lane = 0; lane < lanes; ++lane) idle_.push_back(static_cast<int32_t>(lane));
  }

  bool done() const { return left_ == 0; }

  // Takes at least so many steps, or the rest, and feeds them as one batch.
  absl::Status Feed(size_t rows) {
    Simulation::Log log;
    while (log.size() < rows && std::cmp_less(log.size(), left_)) {
      for (const int32_t lane : std::exchange(idle_, {})) RETURN_IF_ERROR(simulation_.Begin(lane));
      const size_t first = log.size();
      RETURN_IF_ERROR(simulation_.Advance(log));
      for (size_t i = first; i < log.size() && std::cmp_less(i, left_); ++i) Count(log, i);
    }
    const size_t size = std::min<size_t>(log.size(), left_);
    left_ -= static_cast<int64_t>(size);
    report_.set_steps(report_.steps() + static_cast<int64_t>(size));
    std::valarray<bool> flags(2 * log.size());
    std::ranges::copy(log.truncated, std::ranges::copy(log.terminated, std::begin(flags)).out);
    const learn::Batch batch{log.state.view(),
                             log.action,
                             log.reward,
                             log.next_state.view(),
                             {&flags[0], log.size()},
                             {&flags[log.size()], log.size()},
                             log.lane,
                             log.probability};
    ASSIGN_OR_RETURN(const Session::Receipt receipt,
                     session_.Feed(producer_, ++sequence_, batch.Part(0, size), cancelled_));
    return done() ? session_.Await(receipt, cancelled_) : absl::OkStatus();
  }

  const v1::TrainResponse& Report() {
    if (!recent_.empty())
      report_.set_mean_return(std::reduce(recent_.begin(), recent_.end()) /
                              static_cast<double>(recent_.size()));
    return report_;
  }

 private:
  void Count(const Simulation::Log& log, size_t i) {
    constexpr size_t kRecent = 100;
    double& sum = returns_[log.lane[i]] += log.reward[i];
    if (!log.terminated[i] && !log.truncated[i]) return;
    idle_.push_back(log.lane[i]);
    report_.set_episodes(report_.episodes() + 1);
    recent_.push_back(std::exchange(sum, 0));
    if (recent_.size() > kRecent) recent_.pop_front();
  }

  Session& session_;
  Simulation& simulation_;
  const std::string producer_ =
      fmt::format("train-{:x}", std::random_device()() * 0x100000000ULL + std::random_device()());
  uint64_t sequence_ = 0;
  int64_t left_;
  std::vector<int32_t> idle_;    // The lanes with no episode.
  std::vector<double> returns_;  // So far, for each lane.
  std::deque<double> recent_;
  const Journal::Cancel cancelled_;
  v1::TrainResponse report_;
};

absl::Status CheckFit(const Session& session, const Model& model) {
  if (!model.definition.has_rules() || model.uniform_rate > 0)
    return Error(kBadOption, "a session trains only on a model from rules, in discrete time");
  if (model.costs && !session.options().trainer.options.minimize)
    return Error(kBadOption, "the model has costs, and the session maximises; give it minimize");
  const Session::Info info = session.info();
  const auto states = model.spaces->states.valuations();
  const size_t axes = states ? states->variables.size() : model.spaces->box.dimension();
  if (info.actions == model.spaces->actions.size() &&
      session.options().trainer.options.features.pomdp == nullptr &&
      (session.dimension() > 0 ? session.dimension() == axes
                               : model.built() && info.states == model.dynamics.states()))
    return absl::OkStatus();
  return Error(kBadOption,
               "the session's states and actions are not the model's; create it with that model");
}

}  // namespace

absl::Status ServeSimulate(Host& host, const std::string& workspace, grpc::ServerContext& context,
                           SimulateStream& stream) {
  auto requests = ReadRequests<v1::SimulateRequest>(&context, &stream);
  const int32_t episodes = requests.first().episodes();
  const bool valuations = requests.first().valuations();
  ASSIGN_OR_RETURN(Setting setting, ReadSetting(host, workspace, context, requests));
  if (!setting.policy && !setting.formulas)
    return Error(kBadPolicy, "there is no policy to simulate");
  const SimulateOptions options{episodes, setting.max_steps, setting.seed};
  RETURN_IF_ERROR(options.Check());
  const Model& model = *setting.variant.model;
  Job job(host.pool(), [&] { return context.IsCancelled(); });
  if (Simulation::Suits(model)) {
    ASSIGN_OR_RETURN(const auto simulation,
                     Simulation::Create(setting.variant, setting.Options(!model.built()), job));
    EpisodesInOrder source(*simulation, options);
    return SendRows<v1::SimulateResponse>(&stream, model, valuations,
                                          [&](v1::SimulateResponse& response) {
                                            return source.Fill(*response.mutable_transitions());
                                          });
  }
  if (setting.formulas) {
    ASSIGN_OR_RETURN(Policy table,
                     rules::TableOf(*setting.formulas, setting.variant.parameters, model, job));
    setting.policy = std::make_shared<const Policy>(std::move(table));
  }
  if (model.sensor)
    return SendEpisodes(stream, model, valuations,
                        pomdp::PomdpSimulator::Create(model, *setting.policy, options));
  const bool own_rewards = setting.reward == 0 && setting.variant.rewards.empty();
  return SendEpisodes(
      stream, model, valuations,
      Simulator::Create(model, *setting.policy, options,
                        own_rewards ? View<double>() : setting.variant.Reward(setting.reward)));
}

absl::Status ServeTrain(Host& host, const std::string& workspace, grpc::ServerContext& context,
                        grpc::ServerReaderWriter<v1::TrainResponse, v1::TrainRequest>& stream) {
  auto requests = ReadRequests<v1::TrainRequest>(&context, &stream);
  const int64_t steps = requests.first().steps();
  ASSIGN_OR_RETURN(const auto session, host.sessions().Get(workspace, requests.first().session()));
  ASSIGN_OR_RETURN(const Setting setting, ReadSetting(host, workspace, context, requests));
  if (steps < 1 || setting.max_steps < 1)
    return Error(kBadOption, "steps is {} and max_steps is {}; both must be at least 1", steps,
                 setting.max_steps);
  RETURN_IF_ERROR(CheckFit(*session, *setting.variant.model));
  Simulation::Options options = setting.Options(session->dimension() > 0);
  const bool session_acts =
      !setting.policy && !setting.formulas && setting.variant.model->spaces->actions.size() > 1;
  options.actor = [&](const States& states,
                      View<bool> allowed) -> absl::StatusOr<std::vector<Choice>> {
    if (session_acts) return session->Act(states, allowed, /*greedy=*/false);
    return std::vector<Choice>(states.size(), {.action = 0, .probability = 1});
  };
  const auto cancelled = [&] { return context.IsCancelled(); };
  Job job(host.pool(), cancelled);
  ASSIGN_OR_RETURN(const auto simulation, Simulation::Create(setting.variant, options, job));
  // Each lane should finish many episodes, since the last of each is left unfinished.
  constexpr int64_t kEpisodesOfALane = 20;
  constexpr int64_t kMostLanes = 64;
  constexpr size_t kRowsOfABatch = 4096;
  Training training(
      *session, *simulation, steps,
      std::clamp<int64_t>(steps / setting.max_steps / kEpisodesOfALane, 1, kMostLanes), cancelled);
  for (Job::Clock::time_point due = Job::Clock::now(); !training.done(); job.Poll()) {
    if (session_acts) RETURN_IF_ERROR(session->KeepUp(cancelled));
    RETURN_IF_ERROR(training.Feed(session_acts ? 1 : kRowsOfABatch));
    if (!training.done() && Job::Clock::now() < due + std::chrono::milliseconds(250)) continue;
    due = Job::Clock::now();
    RETURN_IF_ERROR(Send(&stream, training.Report()));
  }
  return absl::OkStatus();
}

}  // namespace markval
