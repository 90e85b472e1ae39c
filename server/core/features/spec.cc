#include "server/core/features/spec.h"

#include <array>
#include <cmath>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "server/core/base/limits.h"
#include "server/core/features/maps.h"
#include "server/core/features/matrix.h"

namespace markval::features {
namespace {

struct Maker {
  std::string_view name;
  MadeMap (*make)(const MapOptions&);
  int32_t least;  // The smallest number for an axis.
  std::string_view option;
};

constexpr std::array kMaps = {
    Maker{"bins", MakeBins, 1},
    Maker{"fourier", MakeFourier, 1},
    Maker{"grid", MakeGrid, 2},
    Maker{"nearest", MakeNearest, 2},
    Maker{"polynomial", MakePolynomial, 1},
    Maker{"rbf", MakeGaussians, 2, "width"},
    Maker{"simplex", MakeSimplex, 2},
    Maker{"soft", MakeSoftPartition, 2, "width"},
    Maker{"tiles", MakeTiles, 1, "hash"},
};

// NAME[:[COPIESx]NUMBER[,NUMBER...]][:KEY=VALUE]
struct Spec {
  std::string name;
  int32_t copies = 0;
  std::vector<int32_t> numbers;
  std::string key;
  double value = 0;

  bool plain() const { return copies == 0 && key.empty(); }
};

absl::StatusOr<Spec> Parse(const std::string& text) {
  const std::vector<std::string> parts = absl::StrSplit(absl::AsciiStrToLower(text), ':');
  Spec spec{parts[0]};
  bool valid = parts.size() <= 3;
  const auto count = [&](absl::string_view digits) {
    int32_t number = 0;
    valid &= absl::SimpleAtoi(digits, &number) && number >= 1 && number <= kMaxStates;
    return number;
  };
  if (parts.size() > 1) {
    const std::vector<std::string> sides = absl::StrSplit(parts[1], absl::MaxSplits('x', 1));
    if (sides.size() == 2) spec.copies = count(sides[0]);
    for (const auto number : absl::StrSplit(sides.back(), ','))
      spec.numbers.push_back(count(number));
  }
  if (parts.size() > 2) {
    const std::pair<std::string, std::string> option =
        absl::StrSplit(parts[2], absl::MaxSplits('=', 1));
    spec.key = option.first;
    valid &= !spec.key.empty() && absl::SimpleAtod(option.second, &spec.value) && spec.value > 0 &&
             std::isfinite(spec.value);
  }
  if (valid) return spec;
  return Error(kBadOption,
               "a spec is a name and whole numbers from 1 to {}, such as grid:81, grid:21,41, "
               "tiles:8x8 or tiles:8x8:hash=4096",
               kMaxStates);
}

absl::StatusOr<const Maker*> FindMap(const Spec& spec) {
  const auto* maker = std::ranges::find(kMaps, spec.name, &Maker::name);
  if (maker == kMaps.end()) {
    std::string names;
    for (const Maker& map : kMaps) names += fmt::format("{}, ", map.name);
    return Error(kBadOption, "the name must be one of tabular, {}raw, mlp and knn", names);
  }
  if (!spec.key.empty() && spec.key != maker->option) {
    return Error(kBadOption, "{} has no option {}", spec.name, Quote(spec.key));
  }
  if (spec.copies != 0 && maker->make != MakeTiles) {
    return Error(kBadOption, "only tiles has an x; commas part the axes, as in {}:21,41",
                 spec.name);
  }
  if (spec.numbers.empty() ? maker->make != MakeNearest
                           : std::ranges::min(spec.numbers) < maker->least) {
    return Error(kBadOption, "{} needs a number of at least {}, as in {}:{}", spec.name,
                 maker->least, spec.name, maker->make == MakeTiles ? "8x8" : "5");
  }
  return maker;
}

// A map of the points of a box.
MadeMap MapPoints(const Spec& spec, const Box& box, const FeatureTable* table) {
  if (table != nullptr && spec.name != "nearest") {
    return Error(kBadOption, "on a box, only nearest takes a table");
  }
  if (spec.name == "raw") return MakeRaw(box, /*centred=*/false);
  if (spec.name == "mlp" || spec.name == "knn") return MakeRaw(box, /*centred=*/true);
  ASSIGN_OR_RETURN(const Maker* maker, FindMap(spec));
  for (size_t j = 0; j < box.dimension(); ++j) {
    if (std::isfinite(box.high[j] - box.low[j])) continue;
    return Error(kBadOption, "axis {} of the box is unbounded; give it a finite low and high", j);
  }
  MapOptions options{box, spec.numbers, spec.copies, {}, table};
  if (!spec.key.empty()) options.option = spec.value;
  if (spec.numbers.size() == 1) options.counts.resize(box.dimension(), spec.numbers[0]);
  if (spec.numbers.size() > 1 && spec.numbers.size() != box.dimension()) {
    return Error(kBadOption, "there are {} numbers for {} axes; give one for all, or one for each",
                 spec.numbers.size(), box.dimension());
  }
  return maker->make(options);
}

Box BoxAround(const States& points) {
  Box box{{points.point(0), points.point(1)}, {points.point(0), points.point(1)}};
  for (size_t at = 0; at < points.numbers.size(); ++at) {
    const size_t j = at % points.dimension;
    box.low[j] = std::min(box.low[j], points.numbers[at]);
    box.high[j] = std::max(box.high[j], points.numbers[at]);
  }
  for (size_t j = 0; j < box.dimension(); ++j) {
    if (box.high[j] - box.low[j] < kLeastSide) box.high[j] += 1 + std::abs(box.high[j]);
  }
  return box;
}

// A map of finite states: the user's matrix, or a map of the states' points.
MadeMap MapStates(const Spec& spec, const Spaces& spaces, const FeatureTable* table) {
  if (table == nullptr && spec.name == "tabular") return MakeTable();
  if (spec.name == "tabular") return Error(kBadOption, "tabular takes no table");
  if (table == nullptr && spec.name == "raw") {
    return Error(kBadOption, "raw needs a box of states, or a table with a row for each state");
  }
  if (spec.name != "raw" && spec.name != "mlp" && spec.name != "knn") {
    RETURN_IF_ERROR(FindMap(spec).status());
  }
  if (spaces.states.size() == 0) {
    return Error(kBadOption,
                 "the states are not known in advance; give low and high, a feature table, or a "
                 "policy table that lists them");
  }
  if (table == nullptr && spec.name == "mlp") return MakeTable();
  Array<double> numbers;
  std::vector<bool> given(spaces.states.size(), true);
  if (table == nullptr) {
    ASSIGN_OR_RETURN(numbers, PointsOfLabels(spaces.states));
  } else {
    ASSIGN_OR_RETURN(Matrix matrix, Match(*table, spaces));
    if (spec.name == "raw") return MakeMatrix(std::move(matrix), spaces);
    if (matrix.per_state > 1)
      return Error(kBadOption, "the table must have one row for each state");
    ASSIGN_OR_RETURN(numbers, DenseRows(matrix.rows, matrix.columns));
    given = std::move(matrix.given);
  }
  const States points{{}, numbers, numbers.size() / given.size()};
  const size_t first = std::ranges::find(given, true) - given.begin();
  for (size_t state = 0; state < given.size(); ++state) {  // So that it does not stretch the box.
    if (!given[state])
      std::copy_n(points.point(first), points.dimension, &numbers[state * points.dimension]);
  }
  ASSIGN_OR_RETURN(const auto features, MapPoints(spec, BoxAround(points), nullptr));
  std::vector<int32_t> anchors;
  ASSIGN_OR_RETURN(Matrix matrix, Tabulate(*features, points, std::move(given), anchors));
  return MakeMatrix(std::move(matrix), spaces, std::move(anchors));
}

MadeMap MapBeliefs(const Spec& spec, const Box& box, const FeatureSource& source,
                   BeliefMaker make) {
  const bool corners = spec.name == "belief" || spec.name == "raw";
  if (!corners && spec.name != "grid" && spec.name != "simplex" && spec.name != "visited")
    return MapPoints(spec, box, source.table.get());
  if (source.table || !spec.plain() || spec.numbers.size() != (corners ? 0 : 1) ||
      (!corners && spec.numbers[0] < 2)) {
    return Error(
        kBadOption,
        "on beliefs, the forms are belief, grid:N and visited:N, with N at least 2 and no table");
  }
  return make(*source.pomdp, box, spec.name == "visited", corners ? 2 : spec.numbers[0]);
}

absl::StatusOr<Representation> Make(const FeatureSource& source, const Spaces& spaces,
                                    BeliefMaker on_beliefs) {
  const bool finite = spaces.box.dimension() == 0;
  const char* const usual = source.pomdp ? "visited:100" : source.table ? "raw" : "tabular";
  ASSIGN_OR_RETURN(const Spec spec, Parse(source.spec.empty() ? usual : source.spec));
  if (!finite && spec.name == "tabular") {
    return Error(kBadOption, "states in a box need features, such as grid:21 or tiles:8x8");
  }
  Representation made;
  if (spec.name == "mlp") {
    if (!spec.plain() || spec.numbers.empty() || spec.numbers.size() > 16) {
      return Error(kBadOption, "mlp takes the sizes of 1 to 16 hidden layers, as in mlp:64,64");
    }
    made.hidden = spec.numbers;
  } else if (spec.name == "knn") {
    if (!spec.plain() || spec.numbers.size() != 1 || spec.numbers[0] > 10'000) {
      return Error(kBadOption, "knn takes how many neighbours, up to 10000, as in knn:20");
    }
    made.neighbors = spec.numbers[0];
  } else if ((spec.name == "raw" || spec.name == "tabular") && !spec.numbers.empty()) {
    return Error(kBadOption, "{} takes no numbers", spec.name);
  }
  ASSIGN_OR_RETURN(made.features, source.pomdp ? MapBeliefs(spec, spaces.box, source, on_beliefs)
                                  : finite     ? MapStates(spec, spaces, source.table.get())
                                               : MapPoints(spec, spaces.box, source.table.get()));
  return made;
}

}  // namespace

absl::StatusOr<Representation> MakeRepresentation(const FeatureSource& source, const Spaces& spaces,
                                                  BeliefMaker on_beliefs) {
  auto made = Make(source, spaces, on_beliefs);
  if (made.ok()) return made;
  return Prefixed(source.spec.empty() ? "features" : "features " + Quote(source.spec),
                  made.status());
}

}  // namespace markval::features
