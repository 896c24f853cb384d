#include "cli/rows.h"

#include <algorithm>

#include "runtime/system/cache.h"
#include "runtime/system/fail.h"

namespace convlet::cli {
namespace {
constexpr std::size_t part_bytes = 1 << 20;
}  // namespace

void Rows::add(std::string_view row, double key) {
  if (!recent_.empty() && recent_.size() + row.size() > part_bytes) spill();
  if (order_.sorted) {
    if (entries_.size() / 2 > order_.top) sort_and_cut();
    if (entries_.size() * sizeof(Entry) > order_.most_bytes)
      fail(ErrorKind::memory,
           "more than {} rows cannot be sorted within {}; raise it, or add --top", entries_.size(),
           option("memory_limit"));
    entries_.push_back({key, (file_ ? file_->size() : 0) + recent_.size(), row.size()});
  }
  recent_ += row;
  ++count_;
}

void Rows::spill() {
  if (!file_) file_ = File::scratch(cache_folder());
  file_->append(recent_);
  recent_.clear();
}

void Rows::sort_and_cut() {
  std::ranges::sort(entries_, {},
                    [](const Entry& entry) { return std::pair(-entry.key, entry.offset); });
  entries_.resize(std::min(entries_.size(), order_.top));
}

void Rows::read(const std::function<void(std::string_view)>& write) {
  const std::size_t spilled = file_ ? file_->size() : 0;
  if (!order_.sorted) {
    for (std::size_t offset = 0; file_ && offset < spilled; offset += part_bytes)
      write(file_->text(offset, part_bytes));
    return write(recent_);
  }
  sort_and_cut();
  std::string part;
  for (const Entry& entry : entries_) {
    part += file_ && entry.offset < spilled ? file_->text(entry.offset, entry.size)
                                            : recent_.substr(entry.offset - spilled, entry.size);
    if (part.size() > part_bytes / 16) write(std::exchange(part, {}));
  }
  write(part);
}

}  // namespace convlet::cli
