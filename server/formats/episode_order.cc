#include "server/formats/episode_order.h"

#include <charconv>
#include <functional>

namespace markval {
namespace {

constexpr int kBitsToAWord = 64;

std::pair<size_t, uint64_t> WordAndBit(std::string_view id) {
  const auto [text, number] = SplitId(id);
  const size_t word = std::hash<std::string_view>()(text) + id.size() * 0x9E3779B97F4A7C15;
  return {word + number / kBitsToAWord, uint64_t{1} << number % kBitsToAWord};
}

}  // namespace

std::pair<std::string_view, int64_t> SplitId(std::string_view id) {
  constexpr size_t kMostDigits = 18;
  const size_t digits = std::min(id.size() - (id.find_last_not_of("0123456789") + 1), kMostDigits);
  int64_t number = 0;
  std::from_chars(id.data() + id.size() - digits, id.data() + id.size(), number);
  return {id.substr(0, id.size() - digits), number};
}

void EpisodeOrder::Close(std::string_view id) {
  const auto [word, bit] = WordAndBit(id);
  closed_[word] |= bit;
}

bool EpisodeOrder::MayBeClosed(std::string_view id) const {
  const auto [word, bit] = WordAndBit(id);
  const auto found = closed_.find(word);
  return found != closed_.end() && (found->second & bit) != 0;
}

bool EpisodeOrder::Follows(const Episode& episode, const LogRow& row, const Moment& moment) {
  if (shape_.order.empty()) return true;
  // Two rows may share a date. Two with one step number would invent a transition between them.
  const bool may_tie =
      !shape_.counts_steps || shape_.has_states == shape_.has_next_states || !row.has_action();
  for (int reading = 0; reading < kTimeReadings; ++reading) {
    const auto [before, now] = std::pair(episode.last.Under(reading), moment.Under(reading));
    if (!(before < now || (may_tie && before == now))) readings_.reset(reading);
  }
  return readings_.any();
}

std::optional<EpisodeOrder::Place> EpisodeOrder::Admit(const LogRow& row, std::string_view id,
                                                       const Moment& moment) {
  for (int reading = 0; reading < kTimeReadings; ++reading) {
    if (!moment.Fits(reading)) readings_.reset(reading);
  }
  if (readings_.none()) return std::nullopt;
  return interleaved_ ? AdmitInterleaved(row, id, moment) : AdmitGrouped(row, id, moment);
}

std::optional<EpisodeOrder::Place> EpisodeOrder::AdmitGrouped(const LogRow& row,
                                                              std::string_view id,
                                                              const Moment& moment) {
  bool fresh = row.starts;
  if (!first_) {
    first_ = moment;
    current_id_ = id;
  } else if (id != current_id_) {
    // With nothing to order by, an id that comes again after its episode's end is a new episode's.
    if (!shape_.order.empty() || !current_.ended) Close(current_id_);
    if (MayBeClosed(id) || (!row.has_action() && shape_.order.empty())) return std::nullopt;
    current_id_ = id;
    fresh = true;
  } else if (!shape_.has_ids && !shape_.order.empty() && moment.Under(0) == first_->Under(0) &&
             (fresh || current_.ended || shape_.counts_steps)) {
    fresh = true;  // The clock has started again.
  } else if (!Follows(current_, row, moment)) {
    return std::nullopt;
  } else if (!fresh && !current_.ended && stride_.Skips(current_.last, moment)) {
    fresh = true;
    ++gaps_;
  }
  current_ = {0, moment, row.ends() || !row.has_action()};
  return Place{0, fresh, false};
}

std::optional<EpisodeOrder::Place> EpisodeOrder::AdmitInterleaved(const LogRow& row,
                                                                  std::string_view id,
                                                                  const Moment& moment) {
  const auto [entry, opens] = open_.try_emplace(absl::string_view(id.data(), id.size()));
  Episode& episode = entry->second;
  if (opens) {
    if (open_.size() > kMostInterleaved || !row.has_action() || MayBeClosed(id))
      return std::nullopt;
    if (free_lanes_.empty()) free_lanes_.push_back(static_cast<int32_t>(open_.size()) - 1);
    episode.lane = free_lanes_.back();
    free_lanes_.pop_back();
  } else if (row.starts || !Follows(episode, row, moment) || stride_.Skips(episode.last, moment)) {
    return std::nullopt;
  }
  episode.last = moment;
  const Place place{episode.lane, false, row.ends() || !row.has_action()};
  if (place.cut_after) {
    if (!shape_.order.empty()) Close(id);
    free_lanes_.push_back(place.lane);
    open_.erase(entry);
  }
  return place;
}

}  // namespace markval
