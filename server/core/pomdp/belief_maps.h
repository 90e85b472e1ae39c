#ifndef MARKVAL_SERVER_CORE_POMDP_BELIEF_MAPS_H_
#define MARKVAL_SERVER_CORE_POMDP_BELIEF_MAPS_H_

#include "server/core/features/maps.h"
#include "server/core/pomdp/belief.h"

namespace markval::pomdp {

// Features of a POMDP's beliefs, each with a belief as its anchor.
class BeliefMap : public features::Features {
 public:
  using Features::Features;

  virtual Belief Anchor(int32_t feature) const = 0;
  // Whether each belief is the mean of the anchors, weighted by its features.
  bool interpolates() const { return !traits().binary; }
};

// Freudenthal's triangulation (Lovejoy 1991), with so many nodes along each edge of the simplex.
features::MadeMap MakeBeliefGrid(int32_t states, int32_t nodes);

// The partition by the nearest of at most `count` beliefs, chosen from those that random play
// visits.
features::MadeMap MakeVisitedBeliefs(const Model& pomdp, const Box& box, int32_t count);

// One of those two, as a features::BeliefMaker.
inline features::MadeMap MakeBeliefMap(const Model& pomdp, const Box& box, bool visited,
                                       int32_t count) {
  return visited ? MakeVisitedBeliefs(pomdp, box, count)
                 : MakeBeliefGrid(pomdp.dynamics.states(), count);
}

}  // namespace markval::pomdp

#endif  // MARKVAL_SERVER_CORE_POMDP_BELIEF_MAPS_H_
