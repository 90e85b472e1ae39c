#ifndef MARKVAL_SERVER_CORE_MODEL_SENSOR_H_
#define MARKVAL_SERVER_CORE_MODEL_SENSOR_H_

#include "server/core/model/model.h"

namespace markval::inline model {

// Validates and renormalises a sensor. An error about one of its rows has that as its row.
absl::StatusOr<Sensor> CheckedSensor(Sensor sensor, const Model& model);

// Makes the model a POMDP, with a sensor that is checked likewise.
absl::Status AddSensor(Sensor sensor, Model& model);

}  // namespace markval::inline model

#endif  // MARKVAL_SERVER_CORE_MODEL_SENSOR_H_
