#ifndef MARKVAL_CLIENT_H_
#define MARKVAL_CLIENT_H_

#include <cstdint>
#include <functional>
#include <istream>
#include <map>
#include <memory>
#include <ostream>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "markval/options.h"
#include "markval/v1/model.pb.h"
#include "markval/v1/policy.pb.h"
#include "markval/v1/session.pb.h"
#include "markval/v1/solve.pb.h"
#include "markval/v1/workspace.pb.h"

namespace grpc {
class Channel;
}  // namespace grpc

namespace markval::client {

struct Connection;

// A whole model, with the columns and meaning of v1::ModelColumns.
struct ModelArrays {
  std::span<const int32_t> state;
  std::span<const int32_t> action;
  std::span<const double> reward;
  std::span<const int32_t> successors;
  std::span<const int32_t> next_state;
  std::span<const double> probability;
  std::span<const double> termination;
  std::span<const double> start;
};

// The text of the files that go with a model's, as in v1::CreateModelRequest.
struct Companions {
  std::string labels;
  std::string state_rewards;
  std::string transition_rewards;
  std::map<std::string, std::string> nearby_files;
};

// These mean what they do in v1::ImportLogRequest.
struct LogOptions {
  bool exact_labels = false;
  bool sort = false;
};

using ProgressCallback = std::function<void(const v1::Progress&)>;
using BuildCallback = std::function<void(const v1::BuildProgress&)>;

// The stable word for why a call failed, such as "BAD_MODEL"; empty if the server gave none.
std::string ReasonOf(const absl::Status& status);

// One workspace of a server. Cheap to copy, and thread-safe. Messages of any size may be passed,
// and come back whole: the client cuts and joins the chunks. Only Act, UpdateBeliefs and formulas
// have the limits of one request. The protos document every field. Calls that are safe to repeat
// wait out a restart; those that read a file or solve do not.
//
// The scratch resources that a client makes are freed when its last copy is destroyed. After a
// fork, every call in the child fails with FAILED_PRECONDITION.
class Client {
 public:
  // Connects to HOST:PORT or unix:PATH when first used.
  explicit Client(const std::string& address, const Options& options = {});
  explicit Client(const std::shared_ptr<grpc::Channel>& channel, Options options = {});

  absl::StatusOr<v1::Model> CreateModel(v1::ModelSpec spec, const ModelArrays& arrays,
                                        const v1::Labels& labels = {},
                                        const v1::NumberTable& observations = {}) const;
  absl::StatusOr<v1::Model> LoadModel(const v1::ModelSpec& spec, std::istream& file,
                                      const Companions& companions = {},
                                      const BuildCallback& progress = nullptr) const;
  absl::StatusOr<v1::FindCompanionsResponse> FindCompanions(
      const v1::FindCompanionsRequest& request) const;
  absl::StatusOr<v1::Model> DefineModel(const v1::ModelSpec& spec, const v1::Rules& rules,
                                        const BuildCallback& progress = nullptr) const;
  absl::StatusOr<v1::Model> GetModel(const std::string& name) const;
  absl::StatusOr<std::vector<v1::Model>> ListModels() const;
  absl::Status DeleteModel(const std::string& name) const;
  absl::StatusOr<v1::ReadModelResponse> ReadModel(const std::string& name) const;
  // As a UMB file.
  absl::Status ExportModel(const std::string& name, std::ostream& file) const;
  // Writes a policy whole, as a file that any PolicySource takes.
  absl::Status ExportPolicy(const std::string& name, std::ostream& file) const;
  absl::StatusOr<v1::InspectModelResponse> InspectModel(const std::string& name) const;
  absl::StatusOr<v1::UpdateBeliefsResponse> UpdateBeliefs(
      const v1::UpdateBeliefsRequest& request) const;
  absl::StatusOr<v1::SimulateResponse> Simulate(const v1::SimulateRequest& request) const;
  // The same a part at a time, with the labels first. An error from `take` ends it.
  absl::Status Simulate(const v1::SimulateRequest& request,
                        const std::function<absl::Status(const v1::SimulateResponse&)>& take) const;

  // Check the summary's `stop_reason`: an answer that stopped short is still returned.
  absl::StatusOr<v1::Answer> Solve(const v1::Question& question,
                                   const ProgressCallback& progress = nullptr,
                                   const std::string& save_policy = "") const;
  absl::StatusOr<v1::Answer> Evaluate(const v1::Question& question, const v1::PolicySource& policy,
                                      const ProgressCallback& progress = nullptr) const;

  absl::StatusOr<std::vector<v1::RunningSolve>> ListSolves() const;

  absl::StatusOr<v1::Policy> CreatePolicy(const std::string& name,
                                          const v1::PolicySource& policy) const;
  absl::StatusOr<v1::Policy> GetPolicy(const std::string& name) const;
  absl::StatusOr<v1::ReadPolicyResponse> ReadPolicy(const std::string& name) const;
  absl::StatusOr<v1::ActResponse> Act(const v1::ActRequest& request) const;
  absl::StatusOr<std::vector<v1::Policy>> ListPolicies() const;
  absl::Status DeletePolicy(const std::string& name) const;

  absl::StatusOr<v1::Session> CreateSession(const v1::SessionSpec& spec,
                                            const v1::PolicySource& policy = {},
                                            const v1::NumberTable& feature_table = {},
                                            std::span<const double> initial_weights = {},
                                            const v1::LogHead& log = {}) const;
  absl::StatusOr<v1::Session> GetSession(const std::string& name) const;
  absl::StatusOr<std::vector<v1::Session>> ListSessions() const;
  absl::Status DeleteSession(const std::string& name) const;
  // A log that turns out to need sorting is read a second time, if `file` can seek.
  absl::StatusOr<v1::ImportLogResponse> ImportLog(
      const std::string& session, std::istream& file,
      const std::map<std::string, std::string>& columns = {}, LogOptions options = {}) const;
  absl::StatusOr<v1::TrainResponse> Train(const v1::TrainRequest& request) const;
  absl::StatusOr<v1::QueryResponse> Query(const v1::QueryRequest& request) const;
  absl::StatusOr<v1::Policy> SavePolicy(const std::string& session, const std::string& name) const;
  absl::StatusOr<v1::Model> SaveModel(const std::string& session, const std::string& name) const;

  // Asks gRPC's standard health service, which needs no token.
  absl::Status CheckHealth() const;
  absl::Status Backup(std::ostream& file) const;
  absl::StatusOr<v1::RestoreResponse> Restore(std::istream& file) const;
  // Frees the scratch resources that this client and its copies have made.
  absl::Status FreeScratch() const;

 private:
  friend class Producer;

  Client(const std::shared_ptr<grpc::Channel>& channel, Options options, bool local);

  std::shared_ptr<Connection> connection_;
};

}  // namespace markval::client

#endif  // MARKVAL_CLIENT_H_
