#ifndef MARKVAL_CLIENT_CLI_TABLES_H_
#define MARKVAL_CLIENT_CLI_TABLES_H_

#include "client/cli/report.h"
#include "markval/v1/model.pb.h"
#include "markval/v1/solve.pb.h"

// Reports on messages that several commands get. Each refers to its message, which must outlive it.
namespace markval::cli {

// The label of a state or action; nothing for -1.
Cell Label(const google::protobuf::RepeatedPtrField<std::string>& labels, int64_t index);

// Adds the weights, and the model if it is not empty.
void AddWeights(const v1::Weights& weights, const v1::FeatureModel& model, Report& report);

Report ModelReport(const v1::ReadModelResponse& model, const v1::Model& about);
// A row for each property that was asked, by its text or name. A refused one has an empty summary.
Report PropertyReport(const v1::Model& model, const std::vector<std::string>& asked,
                      const std::vector<v1::Summary>& answers, const Arguments& arguments);
Report PolicyReport(const v1::Policy& policy, const v1::ReadPolicyResponse& content);

// Has `--output` write a POMDP's policy: as pomdp-solve does, or in JSON with every stage.
void AddVectors(const v1::Vectors& vectors, const v1::Labels& labels, Report& report);

}  // namespace markval::cli

#endif  // MARKVAL_CLIENT_CLI_TABLES_H_
