// Writes arrays for NumPy.
#include <archive.h>
#include <archive_entry.h>
#include <fmt/format.h>

#include <bit>
#include <exception>
#include <memory>

#include "app/datasets/load/groups.h"
#include "app/datasets/load/targets.h"
#include "app/samples/dataset_impl.h"
#include "data/pixel_types.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

static_assert(std::endian::native == std::endian::little);

std::u32string code_points(const std::string& utf8) {
  return std::filesystem::path(std::u8string(utf8.begin(), utf8.end())).u32string();
}

std::vector<std::string> own_groups(const SampleDetails& details) {
  return (details.groups.names.empty() ? details.unused_groups : details.groups).name_of_each();
}

/// A zip of arrays, which is written from start to end so that it may go to a pipe.
class NpzWriter {
 public:
  explicit NpzWriter(const std::filesystem::path& path) : file_(path), name_(path.string()) {
    if (!zip_) throw std::bad_alloc();
    check(archive_write_set_format_zip(zip_.get()));
    check(archive_write_zip_set_compression_store(zip_.get()));
    check(archive_write_set_bytes_in_last_block(zip_.get(), 1));
    check(archive_write_open(zip_.get(), this, nullptr, pass_on, nullptr));
  }

  /// `type` is as NumPy writes it, such as <f4. A character of text has four bytes.
  void begin(const std::string& name, std::string_view type,
             const std::vector<std::int64_t>& shape) {
    const std::string header = Tensor::npy_header(shape, type);
    std::int64_t bytes =
        parse_number<std::int64_t>(type.substr(2)).value_or(0) * (type[1] == 'U' ? 4 : 1);
    for (const std::int64_t size : shape) bytes *= size;
    const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(archive_entry_new(),
                                                                         archive_entry_free);
    if (!entry) throw std::bad_alloc();
    archive_entry_set_pathname(entry.get(), (name + ".npy").c_str());
    archive_entry_set_mode(entry.get(), AE_IFREG | 0644);
    archive_entry_set_size(entry.get(), std::ssize(header) + bytes);
    check(archive_write_header(zip_.get(), entry.get()));
    write(header);
  }
  void write(std::string_view bytes) {
    check(archive_write_data(zip_.get(), bytes.data(), bytes.size()));
  }
  /// Adds nothing for an empty list.
  void add_text(const std::string& name, const std::vector<std::string>& texts) {
    if (texts.empty()) return;
    std::vector<std::u32string> rows;
    std::size_t width = 1;
    for (const std::string& text : texts)
      width = std::max(width, rows.emplace_back(code_points(text)).size());
    begin(name, fmt::format("<U{}", width), {std::ssize(rows)});
    for (std::u32string& row : rows) {
      row.resize(width);
      write(as_text(row));
    }
  }
  void commit() {
    check(archive_write_close(zip_.get()));
    file_.commit();
  }

 private:
  static la_ssize_t pass_on(archive* /*zip*/, void* self, const void* bytes, std::size_t size) {
    auto& writer = *static_cast<NpzWriter*>(self);
    try {
      writer.file_.append({static_cast<const char*>(bytes), size});
      return static_cast<la_ssize_t>(size);
    } catch (...) {
      writer.fault_ = std::current_exception();  // exceptions must not pass through libarchive
      return -1;
    }
  }
  void check(la_ssize_t status) const {
    if (fault_) std::rethrow_exception(fault_);
    if (status < 0)
      fail(ErrorKind::io, "cannot write {}; free some space, or choose another path", name_);
  }

  Replacement file_;
  std::string name_;
  std::exception_ptr fault_;
  std::unique_ptr<archive, int (*)(archive*)> zip_{archive_write_new(), archive_write_free};
};

/// The shape of the split's whole images. Fails if they differ.
ImageShape common_shape(const Dataset::Impl& data, Split split) {
  const Pictures& whole = data[split].whole;
  for (int i = 1; i < whole.count(); ++i)
    if (whole.shape_of(i) != whole.shape_of(0))
      fail(
          "{} is {} and {} is {}, but an array holds images of one size; crop the images and masks "
          "to one size first",
          data.sample_name(split, 0), whole.shape_of(0).to_string(), data.sample_name(split, i),
          whole.shape_of(i).to_string());
  return whole.shape_of(0);
}

}  // namespace

void Dataset::save_npz(const std::filesystem::path& path,
                       const std::optional<std::vector<std::string>>& groups) const {
  std::size_t total = 0, first = 0;
  for (const Split split : all_splits) total += size(split);
  if (groups && !groups->empty() && groups->size() != total)
    fail("{} has {} samples, but there are {} groups; give each sample one", impl_->name, total,
         groups->size());
  NpzWriter file(path);
  for (const Split split : all_splits) {
    const Images& images = impl()[split].images;
    const std::vector<std::int32_t>& labels = impl()[split].labels;
    if (images.count() == 0) continue;
    const std::string suffix = impl_->targets.names.empty() && split == Split::train
                                   ? ""
                                   : std::string("_") + name_of(split);
    const DType dtype = images.dtype();
    const Pictures &whole = impl()[split].whole, &masks = impl()[split].masks;
    const auto [channels, height, width] =
        whole.count() > 0 ? common_shape(impl(), split) : shape();
    file.begin("x" + suffix,
               dtype == DType::u8    ? "|u1"
               : dtype == DType::u16 ? "<u2"
                                     : "<f4",
               impl_->is_table()
                   ? std::vector<std::int64_t>{images.count(), channels}
                   : std::vector<std::int64_t>{images.count(), height, width, channels});
    const auto write = [&](std::size_t /*offset*/, std::span<const std::uint8_t> pixels) {
      Pixels bytes(pixels.begin(), pixels.end());
      if (dtype == DType::f32) impl_->restore_numbers(values_in<float>(bytes));
      file.write(as_text(bytes));
    };
    for (int i = 0; i < whole.count(); ++i) write(0, whole[i].pixels);
    if (whole.count() == 0) images.in_blocks(write);
    if (masks.count() > 0) {
      file.begin("y" + suffix, "|u1", {masks.count(), height, width});
      for (int i = 0; i < masks.count(); ++i) file.write(as_text(masks[i].pixels));
    } else if (const std::vector<float>& targets = impl()[split].values; !targets.empty()) {
      file.begin("y" + suffix, "<f4", {images.count(), impl_->target_width()});
      file.write(as_text(targets));
    }
    if (!groups) {
      file.add_text(array_of_groups + suffix, pseudonyms(own_groups(impl()[split].details)));
    } else if (!groups->empty()) {
      const auto names = std::span(*groups).subspan(first, size(split));
      file.add_text(array_of_groups + suffix, pseudonyms({names.begin(), names.end()}));
    }
    first += size(split);
    if (labels.empty()) continue;
    file.begin("y" + suffix, "<i8", {images.count()});
    file.write(as_text(std::vector<std::int64_t>(labels.begin(), labels.end())));
  }
  file.add_text("convlet_classes", impl_->targets.names);
  if (!targets_are_classes(objective()))
    file.add_text("convlet_objective", {to_string(objective())});
  if (!impl_->pixels.unit.empty()) file.add_text("convlet_unit", {impl_->pixels.unit});
  file.commit();
}

}  // namespace convlet
