#ifndef MARKVAL_PROTO_CHUNKS_H_
#define MARKVAL_PROTO_CHUNKS_H_

#include <google/protobuf/repeated_field.h>

#include <algorithm>
#include <functional>
#include <span>
#include <string>
#include <utility>

namespace markval {

// Deals columns out to a run of messages, each well under gRPC's limit on size:
//   do { chunks.Put(a, ...); chunks.Put(b, ...); send } while (chunks.Next());
// Each Put sets its field to the current message's part of the column.
class Chunks {
 public:
  static constexpr size_t kBytes = 1 << 20;

  explicit Chunks(size_t rows = 1 << 15) : rows_(rows) {}

  template <typename Column, typename T, typename Project = std::identity>
  void Put(const Column& column, google::protobuf::RepeatedField<T>* field, Project project = {}) {
    const auto [begin, end] = Part(column.size(), rows_);
    field->Clear();
    if (begin == end) return;
    field->Reserve(static_cast<int>(end - begin));
    std::ranges::transform(column.begin() + begin, column.begin() + end,
                           field->AddNAlreadyReserved(static_cast<int>(end - begin)), project);
  }

  // The same for a column with `width` entries to a row.
  template <typename T>
  void Put(std::span<const T> column, size_t width, google::protobuf::RepeatedField<T>* field) {
    const size_t rows = std::exchange(rows_, rows_ * width);
    Put(column, field);
    rows_ = rows;
  }

  // For labels, and for small messages.
  template <typename Labels, typename Item>
  void Put(const Labels& labels, google::protobuf::RepeatedPtrField<Item>* field) {
    const auto [begin, end] = Part(labels.size(), 1024);  // A label has at most 1000 bytes.
    field->Clear();
    for (size_t i = begin; i < end; ++i) *field->Add() = labels[static_cast<int>(i)];
  }

  void Put(const std::string& bytes, std::string* field) {
    const auto [begin, end] = Part(bytes.size(), kBytes);
    field->assign(bytes, begin, end - begin);
  }

  size_t first_row() const { return index_ * rows_; }

  // Moves to the next message, if any column goes on.
  bool Next() {
    ++index_;
    return std::exchange(more_, false);
  }

 private:
  std::pair<size_t, size_t> Part(size_t size, size_t step) {
    more_ |= (index_ + 1) * step < size;
    return {std::min(size, index_ * step), std::min(size, (index_ + 1) * step)};
  }

  size_t rows_;
  size_t index_ = 0;
  bool more_ = false;
};

// Joins the chunks of some Numbers, where every message had the same names in the same order.
template <typename Numbers>
void JoinByName(google::protobuf::RepeatedPtrField<Numbers>& chunks) {
  int count = std::min(chunks.size(), 1);
  while (count < chunks.size() && chunks[count].name() != chunks[0].name()) ++count;
  for (int i = count; i < chunks.size(); ++i) chunks[i % count].MergeFrom(chunks[i]);
  chunks.DeleteSubrange(count, chunks.size() - count);
}

}  // namespace markval

#endif  // MARKVAL_PROTO_CHUNKS_H_
