#include "server/store/record.h"

#include "server/store/bytes.h"

namespace markval {
namespace {

template <typename Visit>
void ForEachColumn(std::string_view& producer, View<uint64_t>& sequence, learn::Batch& b,
                   const Visit& visit) {
  std::apply([&](auto&... column) { (visit(column), ...); },
             std::tie(producer, sequence, b.state.index, b.state.numbers, b.action, b.reward,
                      b.next_state.index, b.next_state.numbers, b.terminated, b.truncated, b.lane,
                      b.probability, b.observation));
}

}  // namespace

std::string Encode(BatchRecord record) {
  View<uint64_t> sequence(&record.sequence, 1);
  size_t size = 0;
  ForEachColumn(record.producer, sequence, record.batch,
                [&](auto column) { size += 16 + std::span(column).size_bytes(); });
  std::string bytes;
  bytes.reserve(size);
  ForEachColumn(record.producer, sequence, record.batch, [&](auto column) {
    AppendPiece({reinterpret_cast<const char*>(column.data()), std::span(column).size_bytes()},
                bytes);
  });
  return bytes;
}

absl::StatusOr<BatchRecord> DecodeRecord(std::string_view bytes, size_t dimension) {
  BatchRecord record;
  record.batch.state.dimension = record.batch.next_state.dimension = dimension;
  View<uint64_t> sequence;
  bool whole = true;
  ForEachColumn(record.producer, sequence, record.batch, [&]<typename Column>(Column& column) {
    using Entry = typename Column::value_type;
    const auto piece = TakePiece(bytes);
    whole &= piece.ok();
    if (whole)
      column = {reinterpret_cast<const Entry*>(piece->data()), piece->size() / sizeof(Entry)};
  });
  if (!whole || sequence.size() != 1) return Error(kDamaged, "a batch is cut short");
  record.sequence = sequence[0];
  return record;
}

}  // namespace markval
