#include <ranges>
#include <utility>

#include "markval/v1/solve.grpc.pb.h"
#include "server/core/question/question.h"
#include "server/rpc/call.h"
#include "server/rpc/columns.h"
#include "server/rpc/policy_upload.h"
#include "server/rpc/rules.h"
#include "server/rpc/services.h"
#include "server/rpc/solve_board.h"
#include "server/rpc/table_upload.h"

namespace markval {
namespace {

using grpc::ServerContext;
using markval::Decode;
using markval::Encode;

// All but the tables.
question::Options Decode(const v1::Question& question) {
  question::Options options{.average = question.average(),
                            .minimize = question.minimize(),
                            .q = question.q(),
                            .occupancy = question.occupancy(),
                            .stages = question.stages()};
  options.targets = {question.targets().begin(), question.targets().end()};
  if (!question.target().empty()) options.targets.push_back(question.target());
  options.reach = question.reach();
  if (question.has_gamma()) options.gamma = question.gamma();
  if (question.has_horizon()) options.horizon = question.horizon();
  if (question.has_duration()) options.horizon = question.duration();
  if (question.has_tolerance()) options.tolerance = question.tolerance();
  if (question.has_time_limit()) options.time_limit = question.time_limit();
  if (question.has_lambda()) options.lambda = question.lambda();
  options.features = {question.features()};
  options.weighting = question.weighting();
  options.feature_model = question.feature_model();
  options.episodes = question.episodes();
  options.seed = question.seed();
  options.reward = question.reward();
  options.parameters = Decode(question.parameters());
  options.property = question.property();
  return options;
}

v1::StopReason Encode(engine::StopReason reason) {
  switch (reason) {
    case engine::StopReason::kConverged:
      return v1::STOP_REASON_CONVERGED;
    case engine::StopReason::kTimeLimit:
      return v1::STOP_REASON_TIME_LIMIT;
    case engine::StopReason::kRounding:
      return v1::STOP_REASON_ROUNDING;
    case engine::StopReason::kStalled:
      return v1::STOP_REASON_STALLED;
  }
  return v1::STOP_REASON_UNSPECIFIED;
}

void Summarise(const Model& model, const criteria::Solution& solution, v1::Summary* summary) {
  summary->set_stop_reason(Encode(solution.stop_reason));
  summary->set_error_bound(solution.error_bound);
  summary->set_tolerance(solution.tolerance);
  if (solution.start_value) summary->set_start_value(*solution.start_value);
  if (solution.start_error_bound) summary->set_start_error_bound(*solution.start_error_bound);
  if (solution.start_range) {
    summary->mutable_start_range()->set_low(solution.start_range->first);
    summary->mutable_start_range()->set_high(solution.start_range->second);
  }
  if (solution.gain) summary->set_gain(*solution.gain);
  if (solution.occupancy_error) summary->set_occupancy_error(*solution.occupancy_error);
  summary->set_states(model.dynamics.states());
  summary->set_actions(model.spaces->actions.size());
  summary->set_iterations(solution.iterations);
  summary->set_seconds(solution.seconds);
  for (const engine::Phase& phase : solution.phases) {
    v1::Phase& message = *summary->add_phases();
    message.set_name(NameOf(phase.method));
    message.set_steps(phase.steps);
    message.set_work(phase.work);
    message.set_error_bound(phase.error_bound);
  }
}

void Summarise(const approximate::Approximation& found, v1::Approximation* message) {
  message->set_error(found.error);
  message->set_least_error(found.least_error);
  if (found.bound) message->set_bound(*found.bound);
  if (found.rank) message->set_rank(*found.rank);
}

void Summarise(const pomdp::PomdpSolution& found, v1::Summary* summary) {
  if (found.action) summary->set_action(*found.action);
  if (!found.margin) {
    summary->set_lower_bound(found.lower_bound);
    summary->set_upper_bound(found.upper_bound);
    return;
  }
  summary->mutable_interval()->set_low(summary->start_value() - *found.margin);
  summary->mutable_interval()->set_high(summary->start_value() + *found.margin);
}

// One call of Solve or Evaluate, which differ only in what else their requests carry.
template <typename Response, typename Request>
class Exchange {
 public:
  using Stream = grpc::ServerReaderWriter<Response, Request>;

  Exchange(Host& host, ServerContext* context, Stream* stream)
      : host_(host), context_(context), stream_(stream) {}

  // Reads the question, and shows every request to `also`.
  absl::Status Read(const std::string& workspace,
                    absl::FunctionRef<absl::Status(const Request&)> also) {
    auto requests = ReadRequests<Request>(context_, stream_);
    question_ = requests.first().question();
    ASSIGN_OR_RETURN(model_, host_.models().Get(workspace, question_.model()));
    question_.clear_targets();
    question_.clear_target_formula();
    if (question_.has_horizon() && question_.has_duration())
      return Error(kBadOption, "give horizon or duration, and not both");
    return requests.ForEach([&](const Request& request) {
      question_.mutable_targets()->MergeFrom(request.question().targets());
      RETURN_IF_ERROR(
          Join(request.question().target_formula(), *question_.mutable_target_formula()));
      RETURN_IF_ERROR(terminal_values_.Add(request.question().terminal_values()));
      RETURN_IF_ERROR(feature_table_.Add(request.question().feature_table()));
      RETURN_IF_ERROR(state_weights_.Add(request.question().state_weights()));
      return also(request);
    });
  }

  // Null if the answer has none that is worth keeping.
  std::shared_ptr<const Policy> PolicyFound() const {
    if (hidden_) {
      auto policy = pomdp::MakeVectorPolicy(hidden_->vectors, model_->spaces->actions);
      return policy.ok() ? std::make_shared<Policy>(*std::move(policy)) : nullptr;
    }
    if (found_.solution.stop_reason != engine::StopReason::kConverged) return nullptr;
    return std::make_shared<Policy>(DeterministicPolicy(*model_, found_.solution.policy));
  }

  // Whether it was of a property with bounds on time.
  bool timed() const { return timed_; }
  bool hidden() const { return model_->sensor.has_value(); }

  // Solves if both `policy` and `formulas` are null.
  absl::Status Answer(const Policy* policy, const rules::Formulas* formulas, SolveBoard& board,
                      const std::string& workspace) {
    SolveBoard::Entry entry(board, workspace, question_.model(),
                            policy != nullptr || formulas != nullptr);
    question::Options options = Decode(question_);
    options.policy = policy;
    options.policy_formulas = formulas;
    ASSIGN_OR_RETURN(const auto target, Decode(question_.target_formula()));
    if (target) options.target_formula = &*target;
    ASSIGN_OR_RETURN(options.terminal_table, std::move(terminal_values_).Finish());
    ASSIGN_OR_RETURN(options.features.table, std::move(feature_table_).Finish());
    ASSIGN_OR_RETURN(options.state_weights, std::move(state_weights_).Finish());
    engine::Effort effort{options.tolerance, options.time_limit};
    effort.progress = [&, visit = Gate::current()](const engine::Progress& progress) {
      Response response;
      v1::Progress& message = *response.mutable_answer()->mutable_progress();
      message.set_iterations(progress.iterations);
      message.set_error_bound(progress.error_bound);
      message.set_tolerance(progress.tolerance);
      message.set_seconds(progress.seconds);
      entry.Add(message);
      Send(stream_, response, visit).IgnoreError();
    };
    const auto watcher = [&](const rules::Progress& progress) {
      Response response;
      v1::Progress& message = *response.mutable_answer()->mutable_progress();
      message.set_error_bound(HUGE_VAL);
      Encode(progress, message.mutable_building());
      Send(stream_, response).IgnoreError();
    };
    const auto seconds_left = [&, limit = options.time_limit.value_or(HUGE_VAL)] {
      return limit - std::chrono::duration<double>(Job::Clock::now() - began_).count();
    };
    constexpr double kAYear = 3e7;  // A longer limit is as good as none, and could overflow.
    const auto due = Job::Clock::now() +
                     std::chrono::duration_cast<Job::Clock::duration>(std::chrono::duration<double>(
                         std::fmin(std::fmax(seconds_left(), 0), kAYear)));
    return host_.Run(
        [&] { return context_->IsCancelled(); },
        [&](Job& job) -> absl::Status {
          ASSIGN_OR_RETURN(const question::Posed posed,
                           question::Pose(model_, options, job, watcher));
          built_now_ = !std::exchange(model_, posed.variant.model)->built();
          timed_ = posed.property && (posed.property->until < HUGE_VAL || posed.property->from > 0);
          if (options.time_limit > 0) effort.time_limit = std::max(seconds_left(), 0.0);
          ASSIGN_OR_RETURN(question::Result result, question::Answer(posed, effort, job));
          std::visit([&](auto& found) { Keep(std::move(found)); }, result);
          return absl::OkStatus();
        },
        due, [&](bool has_turn) { entry.SetQueued(!has_turn); });
  }

  absl::Status Reply() {
    const criteria::Solution& solution = found_.solution;
    const learn::Weights weights{std::move(found_.weights), found_.features};
    Array<int32_t> q_state(solution.q.size());
    for (int32_t state = 0; !q_state.empty() && state < model_->dynamics.states(); ++state) {
      for (const uint32_t pair : model_->dynamics.pairs(state)) q_state[pair] = state;
    }
    Response response;
    v1::Answer& answer = *response.mutable_answer();
    v1::AnswerColumns& columns = *answer.mutable_columns();
    Summarise(*model_, solution, answer.mutable_summary());
    if (built_now_)
      answer.mutable_summary()->mutable_notes()->Assign(model_->notes.begin(), model_->notes.end());
    if (hidden_) Summarise(*hidden_, answer.mutable_summary());
    if (weights.features > 0 && !hidden_)
      Summarise(found_, answer.mutable_summary()->mutable_approximation());
    if (question_.summary_only()) return Send(stream_, response);
    Chunks chunks;
    do {
      chunks.Put(solution.values, columns.mutable_values());
      chunks.Put(solution.policy, columns.mutable_policy());
      chunks.Put(q_state, columns.mutable_q_state());
      chunks.Put(View<int32_t>(model_->action).first(q_state.size()), columns.mutable_q_action());
      chunks.Put(solution.q, columns.mutable_q());
      chunks.Put(solution.occupancy, columns.mutable_occupancy());
      chunks.Put(solution.gains, columns.mutable_gains());
      if (weights.features > 0) PutWeights(weights, chunks, answer.mutable_weights());
      if (hidden_ && hidden_->vectors.states > 0)
        PutVectors(hidden_->vectors, chunks, answer.mutable_vectors());
      if (found_.model) PutFeatureModel(*found_.model, chunks, answer.mutable_feature_model());
      if (question_.labels())
        PutLabels(*model_->spaces, chunks, answer.mutable_labels(),
                  {.valuations = question_.valuations()});
      RETURN_IF_ERROR(Send(stream_, response));
      answer.clear_summary();
    } while (chunks.Next());
    return absl::OkStatus();
  }

 private:
  void Keep(criteria::Solution solution) { found_.solution = std::move(solution); }
  void Keep(approximate::Approximation approximation) { found_ = std::move(approximation); }
  void Keep(pomdp::PomdpSolution hidden) {
    hidden_ = std::move(hidden);
    found_ = {std::move(hidden_->solution), std::move(hidden_->weights), hidden_->features};
  }

  Host& host_;
  ServerContext* context_;
  Stream* stream_;
  const Job::Clock::time_point began_ = Job::Clock::now();
  v1::Question question_;
  TableUpload terminal_values_{"terminal_values"};
  TableUpload feature_table_{"feature_table"};
  TableUpload state_weights_{"state_weights"};
  std::shared_ptr<const Model> model_;
  bool timed_ = false;
  bool built_now_ = false;
  approximate::Approximation found_;
  std::optional<pomdp::PomdpSolution> hidden_;
};

absl::Status CannotSaveStages() {
  return Error(kBadOption, "a policy for a horizon changes with time and cannot be saved");
}

class SolverService final : public v1::SolverService::Service {
 public:
  SolverService(Host& host, Gate& gate) : host_(host), gate_(gate) {}

  grpc::Status Solve(
      ServerContext* context,
      grpc::ServerReaderWriter<v1::SolveResponse, v1::SolveRequest>* stream) override {
    return gate_.Read(context, [&](const std::string& workspace) -> absl::Status {
      Exchange exchange(host_, context, stream);
      std::string name;
      RETURN_IF_ERROR(exchange.Read(workspace, [&](const v1::SolveRequest& request) {
        if (request.save_policy().empty()) return absl::OkStatus();
        if (exchange.hidden() && !request.question().features().empty()) {
          return Error(kBadOption, "a POMDP solved with features has no policy to save");
        }
        if ((request.question().has_horizon() || request.question().has_duration()) &&
            !exchange.hidden())
          return CannotSaveStages();
        name = request.save_policy();
        RETURN_IF_ERROR(gate_.CheckWrite(*context, workspace));
        return host_.policies().CheckFree(workspace, name);
      }));
      RETURN_IF_ERROR(exchange.Answer(nullptr, nullptr, board_, workspace));
      if (!name.empty() && exchange.timed()) return CannotSaveStages();
      if (auto policy = name.empty() ? nullptr : exchange.PolicyFound()) {
        RETURN_IF_ERROR(host_.policies().Add(workspace, name, std::move(policy)).status());
      }
      return exchange.Reply();
    });
  }

  grpc::Status Evaluate(
      ServerContext* context,
      grpc::ServerReaderWriter<v1::EvaluateResponse, v1::EvaluateRequest>* stream) override {
    return gate_.Read(context, [&](const std::string& workspace) -> absl::Status {
      Exchange exchange(host_, context, stream);
      PolicyUpload upload(PolicyUpload::kForAModel);
      RETURN_IF_ERROR(exchange.Read(workspace, [&](const v1::EvaluateRequest& request) {
        return upload.Add(request.policy());
      }));
      ASSIGN_OR_RETURN(const auto formulas, upload.TakeFormulas());
      ASSIGN_OR_RETURN(const auto policy, std::move(upload).Finish(host_, workspace));
      if (!policy && !formulas) return Error(kBadPolicy, "there is no policy to evaluate");
      RETURN_IF_ERROR(
          exchange.Answer(policy.get(), formulas ? &*formulas : nullptr, board_, workspace));
      return exchange.Reply();
    });
  }

  grpc::Status ListSolves(ServerContext* context, const v1::ListSolvesRequest* /*request*/,
                          v1::ListSolvesResponse* response) override {
    return gate_.Read(context, [&](const std::string& workspace) {
      board_.List(workspace, *response);
      return absl::OkStatus();
    });
  }

 private:
  Host& host_;
  Gate& gate_;
  SolveBoard board_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeSolverService(Host& host, Gate& gate) {
  return std::make_unique<SolverService>(host, gate);
}

}  // namespace markval
