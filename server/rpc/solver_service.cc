#include <ranges>
#include <utility>

#include "markval/v1/solve.grpc.pb.h"
#include "server/core/belief/rollouts.h"
#include "server/core/features/matrix.h"
#include "server/core/linear/approximate.h"
#include "server/rpc/call.h"
#include "server/rpc/columns.h"
#include "server/rpc/policy_upload.h"
#include "server/rpc/services.h"
#include "server/rpc/solve_board.h"
#include "server/rpc/table_upload.h"

namespace markval {
namespace {

using grpc::ServerContext;

SolveOptions Decode(const v1::Question& question) {
  SolveOptions options{.average = question.average(),
                       .minimize = question.minimize(),
                       .q = question.q(),
                       .occupancy = question.occupancy(),
                       .stages = question.stages()};
  options.targets = {question.targets().begin(), question.targets().end()};
  if (!question.target().empty()) options.targets.push_back(question.target());
  options.reach = question.reach();
  if (question.has_gamma()) options.gamma = question.gamma();
  if (question.has_horizon()) options.horizon = question.horizon();
  if (question.has_tolerance()) options.tolerance = question.tolerance();
  if (question.has_time_limit()) options.time_limit = question.time_limit();
  return options;
}

v1::StopReason Encode(StopReason reason) {
  switch (reason) {
    case StopReason::kConverged:
      return v1::STOP_REASON_CONVERGED;
    case StopReason::kTimeLimit:
      return v1::STOP_REASON_TIME_LIMIT;
    case StopReason::kRounding:
      return v1::STOP_REASON_ROUNDING;
    case StopReason::kStalled:
      return v1::STOP_REASON_STALLED;
  }
  return v1::STOP_REASON_UNSPECIFIED;
}

void Summarise(const Model& model, const Solution& solution, v1::Summary* summary) {
  summary->set_stop_reason(Encode(solution.stop_reason));
  summary->set_error_bound(solution.error_bound);
  summary->set_tolerance(solution.tolerance);
  if (solution.start_value) summary->set_start_value(*solution.start_value);
  if (solution.gain) summary->set_gain(*solution.gain);
  if (solution.occupancy_error) summary->set_occupancy_error(*solution.occupancy_error);
  summary->set_states(model.dynamics.states());
  summary->set_actions(model.spaces->actions.size());
  summary->set_iterations(solution.iterations);
  summary->set_seconds(solution.seconds);
}

void Summarise(const Approximation& found, v1::Approximation* message) {
  message->set_error(found.error);
  message->set_least_error(found.least_error);
  if (found.bound) message->set_bound(*found.bound);
  if (found.rank) message->set_rank(*found.rank);
}

void Summarise(const PomdpSolution& found, v1::Summary* summary) {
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
    return requests.ForEach([&](const Request& request) {
      question_.mutable_targets()->MergeFrom(request.question().targets());
      RETURN_IF_ERROR(terminal_values_.Add(request.question().terminal_values()));
      RETURN_IF_ERROR(feature_table_.Add(request.question().feature_table()));
      RETURN_IF_ERROR(state_weights_.Add(request.question().state_weights()));
      return also(request);
    });
  }

  // Null if the answer has none that is worth keeping.
  std::shared_ptr<const Policy> PolicyFound() const {
    if (hidden_) {
      auto policy = MakeVectorPolicy(hidden_->vectors, model_->spaces->actions);
      return policy.ok() ? std::make_shared<Policy>(*std::move(policy)) : nullptr;
    }
    if (found_.solution.stop_reason != StopReason::kConverged) return nullptr;
    return std::make_shared<Policy>(DeterministicPolicy(*model_, found_.solution.policy));
  }

  bool hidden() const { return model_->sensor.has_value(); }

  // Solves if `policy` is null.
  absl::Status Answer(const Policy* policy, SolveBoard& board, const std::string& workspace) {
    SolveBoard::Entry entry(board, workspace, question_.model(), policy != nullptr);
    SolveOptions options = Decode(question_);
    Array<double> terminal_values;
    ASSIGN_OR_RETURN(const auto table, std::move(terminal_values_).Finish());
    if (table) {
      ASSIGN_OR_RETURN(terminal_values, ByState("terminal_values", *table, *model_));
    }
    options.terminal_values = terminal_values;
    options.progress = [&, visit = Gate::current()](const Progress& progress) {
      Response response;
      v1::Progress& message = *response.mutable_answer()->mutable_progress();
      message.set_iterations(progress.iterations);
      message.set_error_bound(progress.error_bound);
      message.set_tolerance(progress.tolerance);
      message.set_seconds(progress.seconds);
      entry.Add(message);
      Send(stream_, response, visit).IgnoreError();
    };
    ApproximateOptions approximate{
        {question_.features()}, {}, question_.weighting(), {}, question_.feature_model()};
    if (question_.has_lambda()) approximate.lambda = question_.lambda();
    ASSIGN_OR_RETURN(approximate.features.table, std::move(feature_table_).Finish());
    ASSIGN_OR_RETURN(approximate.state_weights, std::move(state_weights_).Finish());
    if ((question_.episodes() != 0 || question_.seed() != 0) && (!hidden() || policy == nullptr)) {
      return Error(kBadOption, "episodes and seed are for evaluating a policy in a POMDP");
    }
    const auto seconds_left = [&, limit = options.time_limit.value_or(HUGE_VAL)] {
      return limit - std::chrono::duration<double>(Job::Clock::now() - began_).count();
    };
    constexpr double kAYear = 3e7;  // A longer limit is as good as none, and could overflow.
    const auto due = Job::Clock::now() +
                     std::chrono::duration_cast<Job::Clock::duration>(std::chrono::duration<double>(
                         std::fmin(std::fmax(seconds_left(), 0), kAYear)));
    return host_.Run([&] { return context_->IsCancelled(); },
                     [&](Job& job) {
                       if (options.time_limit > 0)
                         options.time_limit = std::max(seconds_left(), 0.0);
                       return Work(policy, options, approximate, job);
                     },
                     due, [&](bool has_turn) { entry.SetQueued(!has_turn); });
  }

  absl::Status Reply() {
    const Solution& solution = found_.solution;
    const Weights weights{std::move(found_.weights), found_.features};
    Array<int32_t> q_state(solution.q.size());
    for (int32_t state = 0; !q_state.empty() && state < model_->dynamics.states(); ++state) {
      for (const uint32_t pair : model_->dynamics.pairs(state)) q_state[pair] = state;
    }
    Response response;
    v1::Answer& answer = *response.mutable_answer();
    v1::AnswerColumns& columns = *answer.mutable_columns();
    Summarise(*model_, solution, answer.mutable_summary());
    if (hidden_) Summarise(*hidden_, answer.mutable_summary());
    if (weights.features > 0 && !hidden_)
      Summarise(found_, answer.mutable_summary()->mutable_approximation());
    Chunks chunks;
    do {
      chunks.Put(solution.values, columns.mutable_values());
      chunks.Put(solution.policy, columns.mutable_policy());
      chunks.Put(q_state, columns.mutable_q_state());
      chunks.Put(View<int32_t>(model_->action).first(q_state.size()), columns.mutable_q_action());
      chunks.Put(solution.q, columns.mutable_q());
      chunks.Put(solution.occupancy, columns.mutable_occupancy());
      if (weights.features > 0) PutWeights(weights, chunks, answer.mutable_weights());
      if (hidden_ && hidden_->vectors.states > 0)
        PutVectors(hidden_->vectors, chunks, answer.mutable_vectors());
      if (found_.model) PutFeatureModel(*found_.model, chunks, answer.mutable_feature_model());
      if (question_.labels()) PutLabels(*model_->spaces, chunks, answer.mutable_labels());
      RETURN_IF_ERROR(Send(stream_, response));
      answer.clear_summary();
    } while (chunks.Next());
    return absl::OkStatus();
  }

 private:
  absl::Status Work(const Policy* policy, const SolveOptions& options,
                    ApproximateOptions& approximate, Job& job) {
    if (!hidden()) {
      ASSIGN_OR_RETURN(found_, AnswerWith(*model_, policy, options, approximate, job));
      return absl::OkStatus();
    }
    const bool exact = approximate.features.empty();
    if ((policy != nullptr && !exact) || approximate.lambda || !approximate.weighting.empty() ||
        approximate.state_weights || approximate.feature_model) {
      return Error(kBadOption,
                   "a POMDP's policy is evaluated by simulation; for features, use a session");
    }
    approximate.features.pomdp = model_;
    ASSIGN_OR_RETURN(hidden_, policy != nullptr ? EvaluateBySimulation(*model_, *policy, options,
                                                                       question_.episodes(),
                                                                       question_.seed(), job)
                              : exact           ? SolvePomdp(*model_, options, job)
                                      : SolveOnBeliefs(approximate.features, options, job));
    found_.solution = std::move(hidden_->solution);
    found_.weights = std::move(hidden_->weights);
    found_.features = hidden_->features;
    return absl::OkStatus();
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
  Approximation found_;
  std::optional<PomdpSolution> hidden_;
};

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
        if (request.question().has_horizon() && !exchange.hidden()) {
          return Error(kBadOption, "a policy for a horizon changes with time and cannot be saved");
        }
        name = request.save_policy();
        RETURN_IF_ERROR(gate_.CheckWrite(*context, workspace));
        return host_.policies().CheckFree(workspace, name);
      }));
      RETURN_IF_ERROR(exchange.Answer(nullptr, board_, workspace));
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
      ASSIGN_OR_RETURN(const auto policy, std::move(upload).Finish(host_, workspace));
      if (!policy) return Error(kBadPolicy, "there is no policy to evaluate");
      RETURN_IF_ERROR(exchange.Answer(policy.get(), board_, workspace));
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
