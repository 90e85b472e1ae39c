#ifndef MARKVAL_SERVER_CORE_MODEL_EXCHANGE_H_
#define MARKVAL_SERVER_CORE_MODEL_EXCHANGE_H_

#include "server/core/base/archive.h"
#include "server/core/model/model.h"

// The stored forms of a model and its parts.
namespace markval::inline model {

void Exchange(Archive& archive, SparseRows& rows);
void Exchange(Archive& archive, StateList& states);
void Exchange(Archive& archive, Variable& variable);
void Exchange(Archive& archive, Variables& variables);
void Exchange(Archive& archive, Valuations& valuations);
void Exchange(Archive& archive, Labels& labels);
void Exchange(Archive& archive, Box& box);
void Exchange(Archive& archive, StateColumn& column);
void Exchange(Archive& archive, Spaces& spaces);
void Exchange(Archive& archive, Sensor& sensor);
void Exchange(Archive& archive, NamedReward& reward);
void Exchange(Archive& archive, Parameter& parameter);
void Exchange(Archive& archive, Definition& definition);
void Exchange(Archive& archive, OnCluster& cluster);
void Exchange(Archive& archive, Model& model);

}  // namespace markval::inline model

#endif  // MARKVAL_SERVER_CORE_MODEL_EXCHANGE_H_
