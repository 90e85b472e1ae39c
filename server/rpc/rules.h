#ifndef MARKVAL_SERVER_RPC_RULES_H_
#define MARKVAL_SERVER_RPC_RULES_H_

#include "markval/v1/rules.pb.h"
#include "server/core/rules/explorer.h"
#include "server/core/rules/formulas.h"

// Rules, formulas and variables, to and from the wire.
namespace markval {

// Joins the next chunk of rules or formulas to those before.
absl::Status Join(const google::protobuf::Message& chunk, google::protobuf::Message& whole);

absl::StatusOr<rules::Rules> Decode(const v1::Rules& message, bool rates);
// Nothing if the message is empty.
absl::StatusOr<std::optional<rules::Formulas>> Decode(const v1::Formulas& message);
Parameters Decode(const google::protobuf::RepeatedPtrField<v1::Parameter>& messages);

void Encode(const rules::Progress& progress, v1::BuildProgress* message);
void Encode(const Variables& variables, google::protobuf::RepeatedPtrField<v1::Variable>* messages);

}  // namespace markval

#endif  // MARKVAL_SERVER_RPC_RULES_H_
