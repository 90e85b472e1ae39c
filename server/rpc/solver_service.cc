#include <ranges>
#include <utility>

#include "client/views/views.h"
#include "markval/v1/solve.grpc.pb.h"
#include "server/rpc/answers.h"
#include "server/rpc/call.h"
#include "server/rpc/cluster_question.h"
#include "server/rpc/columns.h"
#include "server/rpc/policy_upload.h"
#include "server/rpc/question_upload.h"
#include "server/rpc/rules.h"
#include "server/rpc/services.h"
#include "server/rpc/solve_board.h"

namespace markval {
namespace {

using grpc::ServerContext;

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
    RETURN_IF_ERROR(upload_.Begin(requests.first().question()));
    ASSIGN_OR_RETURN(hosted_, host_.models().Get(workspace, question().model()));
    return requests.ForEach([&](const Request& request) {
      RETURN_IF_ERROR(upload_.Add(request.question()));
      return also(request);
    });
  }

  v1::Question& question() { return upload_.question(); }
  const Model& hosted() const { return *hosted_; }
  Found& found() { return found_; }

  // Solves if both `policy` and `formulas` are null. Unless it `keeps` the answer, a cluster's is
  // sent as it comes.
  absl::Status Answer(const Policy* policy, const rules::Formulas* formulas, bool keeps,
                      SolveBoard& board, const std::string& workspace) {
    SolveBoard::Entry entry(board, workspace, question().model(),
                            policy != nullptr || formulas != nullptr);
    ASSIGN_OR_RETURN(question::Options options, upload_.TakeOptions());
    ASSIGN_OR_RETURN(const question::Draws draws, upload_.TakeDraws());
    options.policy = policy;
    options.policy_formulas = formulas;
    engine::Effort effort{options.tolerance, options.time_limit};
    effort.progress = [&, visit = Gate::current()](const engine::Progress& progress) {
      Response response;
      v1::Progress& message = *response.mutable_answer()->mutable_progress();
      message.set_iterations(progress.iterations);
      message.set_error_bound(progress.error_bound);
      message.set_tolerance(progress.tolerance);
      message.set_seconds(progress.seconds);
      entry.Add(message);
      if (question().report()) reports_.push_back(message);
      Send(stream_, response, visit).IgnoreError();
    };
    const auto watcher = [&](const rules::Progress& progress) {
      Response response;
      v1::Progress& message = *response.mutable_answer()->mutable_progress();
      message.set_error_bound(HUGE_VAL);
      Encode(progress, message.mutable_building());
      Send(stream_, response).IgnoreError();
    };
    const auto cancelled = [&] { return context_->IsCancelled(); };
    const auto on_turn = [&](bool has_turn) { entry.SetQueued(!has_turn); };
    if (hosted_->cluster) {
      if (options.time_limit > 0)
        options.time_limit = std::max(SecondsLeft(*options.time_limit), 0.0);
      ASSIGN_OR_RETURN(
          std::optional<Found> whole,
          AskCluster(host_.cluster(), hosted_, question(), options, keeps || question().report(),
                     {cancelled, watcher, effort.progress, on_turn},
                     std::bind_front(&Exchange::SendPart, this)));
      replied_ = !whole;
      found_ = std::move(whole).value_or(Found{hosted_});
      return absl::OkStatus();
    }
    if (!question().at().empty())
      return Error(kBadOption, "at is for a model on a cluster; any other gives all its states");
    constexpr double kAYear = 3e7;  // A longer limit is as good as none, and could overflow.
    const auto due =
        Job::Clock::now() +
        std::chrono::duration_cast<Job::Clock::duration>(std::chrono::duration<double>(
            std::fmin(std::fmax(SecondsLeft(options.time_limit.value_or(HUGE_VAL)), 0), kAYear)));
    return host_.Run(
        cancelled, [&](Job& job) { return Work(options, draws, effort, job, watcher); }, due,
        on_turn);
  }

  absl::Status Reply() {
    if (replied_) return absl::OkStatus();
    if (question().report()) {
      views::Solved solved{.question = question(), .progress = reports_};
      DescribeModel(question().model(), *found_.model, &solved.model);
      solved.question.set_labels(true);
      solved.question.clear_valuations();
      solved.question.clear_summary_only();
      RETURN_IF_ERROR(SendAnswer(found_, solved.question, [&](v1::Answer& part) {
        solved.answer.MergeFrom(part);
        return absl::OkStatus();
      }));
      JoinByName(*solved.answer.mutable_draws());
      found_.page = views::Page(views::SolveView("", solved));
    }
    return SendAnswer(found_, question(), std::bind_front(&Exchange::SendPart, this));
  }

 private:
  absl::Status SendPart(v1::Answer& part) {
    Response response;
    response.mutable_answer()->Swap(&part);
    const absl::Status status = Send(stream_, response);
    response.mutable_answer()->Swap(&part);
    return status;
  }

  absl::Status Work(question::Options options, const question::Draws& draws, engine::Effort effort,
                    Job& job, const rules::Watcher& watcher) {
    const auto start_clock = [&] {
      if (options.time_limit > 0)
        effort.time_limit = std::max(SecondsLeft(*options.time_limit), 0.0);
    };
    found_.model = hosted_;
    if (draws.count != 0 || draws.table) {
      start_clock();
      ASSIGN_OR_RETURN(question::Sweep sweep,
                       question::AnswerDraws(hosted_, options, draws, effort, job));
      found_.solution = std::move(sweep.summary);
      found_.draws = std::move(sweep.columns);
      return absl::OkStatus();
    }
    ASSIGN_OR_RETURN(const question::Posed posed, question::Pose(hosted_, options, job, watcher));
    found_.model = posed.variant.model;
    found_.timed = posed.property && (posed.property->until < HUGE_VAL || posed.property->from > 0);
    start_clock();
    ASSIGN_OR_RETURN(question::Result result, question::Answer(posed, effort, job));
    found_.Keep(std::move(result));
    std::vector<std::string>& notes = found_.solution.notes;
    if (!hosted_->built())
      notes.insert(notes.begin(), found_.model->notes.begin(), found_.model->notes.end());
    return absl::OkStatus();
  }

  double SecondsLeft(double limit) const {
    return limit - std::chrono::duration<double>(Job::Clock::now() - began_).count();
  }

  Host& host_;
  ServerContext* context_;
  Stream* stream_;
  const Job::Clock::time_point began_ = Job::Clock::now();
  QuestionUpload upload_;
  std::shared_ptr<const Model> hosted_;
  Found found_;
  bool replied_ = false;
  std::vector<v1::Progress> reports_;
};

absl::Status CannotSaveStages() {
  return Error(kBadOption,
               "the policy of a property with a time bound, or of a horizon in continuous time, "
               "cannot be saved");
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
        const v1::Question& question = exchange.question();
        if (exchange.hosted().sensor && !question.features().empty())
          return Error(kBadOption, "a POMDP solved with features has no policy to save");
        if (question.draws() != 0 || question.has_draw_table())
          return Error(kBadOption, "a sweep has a policy for each draw, and saves none");
        if ((question.has_horizon() || question.has_duration()) &&
            exchange.hosted().uniform_rate > 0)
          return CannotSaveStages();
        name = request.save_policy();
        RETURN_IF_ERROR(gate_.CheckWrite(*context, workspace));
        return host_.policies().CheckFree(workspace, name);
      }));
      const bool wants_stages = exchange.question().stages();
      if (!name.empty() && exchange.question().has_horizon()) exchange.question().set_stages(true);
      RETURN_IF_ERROR(
          exchange.Answer(nullptr, nullptr, /*keeps=*/!name.empty(), board_, workspace));
      Found& found = exchange.found();
      if (!name.empty() && found.timed) return CannotSaveStages();
      if (auto policy = name.empty() ? nullptr : found.BestPolicy()) {
        RETURN_IF_ERROR(host_.policies().Add(workspace, name, std::move(policy)).status());
      }
      if (!wants_stages) found.KeepFirstStage();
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
      RETURN_IF_ERROR(exchange.Answer(policy.get(), formulas ? &*formulas : nullptr,
                                      /*keeps=*/false, board_, workspace));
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
