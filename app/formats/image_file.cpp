#include "app/formats/image_file.h"

#include <libexif/exif-data.h>

#include <algorithm>
#include <memory>

#include "app/formats/codecs.h"
#include "app/formats/data_file.h"
#include "app/samples/pixel_range.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"
#include "runtime/system/units.h"

namespace convlet {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t max_file_bytes = std::size_t{256} << 20;
constexpr std::size_t signature_bytes = 132;

bool has_at(std::string_view bytes, std::size_t at, std::string_view part) {
  return bytes.size() >= at && bytes.substr(at).starts_with(part);
}

using ImageDecoder = StoredImage (*)(const EncodedImage&);

/// Null if the bytes are of no format that can be read.
ImageDecoder decoder_for(std::string_view start) {
  const auto has = [&](std::size_t at, std::initializer_list<std::string_view> any) {
    return std::ranges::any_of(any, [&](std::string_view part) { return has_at(start, at, part); });
  };
  if (has(0, {"\x89PNG"})) return decode_png;
  if (has(0, {"\xFF\xD8\xFF"})) return decode_jpeg;
  if (has(0, {"RIFF"}) && has(8, {"WEBP"})) return decode_webp;
  if (has(0, {"BM"}) && has(15, {"\0\0\0"sv})) return decode_bmp;
  if (has(0, {"GIF8"})) return decode_gif;
  if (has(0, {"P1", "P2", "P3", "P4", "P5", "P6", "P7", "Pf", "PF"}) &&
      has(2, {"\n", " ", "\r", "\t", "#"}))
    return decode_pnm;
  if (has(0, {"II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv})) return decode_tiff;
  if (has(4, {"ftyphei", "ftyphev", "ftypmif", "ftypmsf1", "ftypavi"})) return decode_heif;
  return nullptr;
}

[[noreturn]] void fail_unknown_format(const std::string& path, std::string_view content) {
  struct Signature {
    std::size_t at;
    std::string_view bytes;
    std::string_view format;
  };
  for (const auto& [at, bytes, format] : {Signature{4, "jP  ", "JPEG 2000"},
                                          {0, "\xFF\x4F\xFF\x51", "JPEG 2000"},
                                          {4, "JXL ", "JPEG XL"},
                                          {0, "\xFF\x0A", "JPEG XL"},
                                          {128, "DICM", "DICOM"},
                                          {0, "8BPS", "Photoshop"},
                                          {0, "%PDF", "PDF"},
                                          {0, "\0\0\1\0"sv, "icon"}})
    if (has_at(content, at, bytes))
      fail("{} is in the {} format, which Convlet cannot read; save it as a PNG or TIFF", path,
           format);
  fail(
      "{} is damaged, or is not a PNG, JPEG, WebP, TIFF, HEIC, AVIF, BMP, GIF or PNM image; save "
      "it "
      "as a PNG",
      path);
}

void check_room(const std::string& name, double bytes, std::size_t room) {
  if (bytes > static_cast<double>(room))
    fail(
        ErrorKind::memory,
        "decoding {} takes at least {}, and {} of memory is left for that; make the image smaller, "
        "or raise any {}",
        name, format_bytes(static_cast<std::size_t>(bytes)), format_bytes(room),
        option("memory_limit"));
}

/// Records the largest value, and converts to 8 bits if that is requested or lossless.
void narrow_16_bits(StoredImage& stored, std::optional<DType> wanted, Decoded& decoded) {
  const std::span values = values_in<std::uint16_t>(stored.picture.pixels);
  const std::size_t channels = stored.picture.shape.channels;
  int peak = 0;
  for (std::size_t i = 0; i < values.size(); i += channels)
    for (std::size_t c = 0; c < channels - (stored.has_alpha ? 1 : 0); ++c)
      peak = std::max<int>(peak, values[i + c]);
  decoded.peak_of_16_bits = peak;
  if (wanted ? *wanted == DType::u8
             : std::ranges::all_of(values, [](int value) { return value % 257 == 0; }))
    change_type(stored.picture, DType::u8);
}

}  // namespace

void EncodedImage::check_size(std::int64_t width, std::int64_t height, double bytes_per_pixel,
                              double more) const {
  if (width < 1 || height < 1) fail_damaged();
  if (width > max_decoded_pixels / height)
    fail("{} is {} by {} pixels, past the limit of {} megapixels; make it smaller", name, width,
         height, max_decoded_pixels / 1'000'000);
  check_room(name,
             static_cast<double>(width * height) * bytes_per_pixel + more +
                 static_cast<double>(bytes.size()),
             request.room);
}

void EncodedImage::fail_damaged() const {
  fail("{} is cut short or damaged; copy or save it again", name);
}

std::string_view EncodedImage::slice(std::size_t at, std::size_t size) const {
  if (at > bytes.size() || size > bytes.size() - at) fail_damaged();
  return bytes.substr(at, size);
}

std::uint32_t EncodedImage::little_endian(std::size_t at, int size) const {
  std::uint32_t number = 0;
  for (int place = 0; const unsigned char byte : slice(at, size))
    number |= std::uint32_t{byte} << 8 * place++;
  return number;
}

std::uint32_t EncodedImage::big_endian(std::size_t at, int size) const {
  std::uint32_t number = 0;
  for (const unsigned char byte : slice(at, size)) number = number << 8 | byte;
  return number;
}

int exif_orientation(std::string_view block) {
  constexpr std::string_view heading = "Exif\0\0"sv;
  const std::string whole =
      std::string(block.starts_with(heading) ? "" : heading).append(block.substr(0, 0xFFFF));
  const std::unique_ptr<ExifData, void (*)(ExifData*)> exif(
      exif_data_new_from_data(reinterpret_cast<const unsigned char*>(whole.data()),
                              static_cast<unsigned>(whole.size())),
      exif_data_unref);
  if (!exif) throw std::bad_alloc();
  // IFD 0 is the main image. The thumbnail has its own directory.
  const ExifEntry* entry = exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
  if (entry == nullptr) return 0;
  const ExifByteOrder order = exif_data_get_byte_order(exif.get());
  if (entry->format == EXIF_FORMAT_SHORT && entry->size >= 2)
    return exif_get_short(entry->data, order);
  if (entry->format == EXIF_FORMAT_LONG && entry->size >= 4)
    return static_cast<int>(exif_get_long(entry->data, order));
  return 0;
}

bool has_opaque_pixel(const Picture& picture) {
  return with_values(picture.dtype, picture.pixels, [&]<class Value>(std::span<const Value> all) {
    const std::size_t channels = picture.shape.channels;
    Value peak = 0;
    for (std::size_t i = channels - 1; i < all.size(); i += channels) peak = std::max(peak, all[i]);
    return peak == white_pixel<Value>;
  });
}

Decoded decode_image(const std::string& path, const DecodeRequest& request) {
  if (const std::size_t size = open_data_file(path).packed_bytes; size <= max_file_bytes)
    check_room(path, static_cast<double>(size), request.room);
  const std::string content = read_data_file(path, max_file_bytes);
  if (const auto cause = failed_download(content); !cause.empty()) fail("{}: {}", path, cause);
  const ImageDecoder decode = decoder_for(content);
  if (decode == nullptr) fail_unknown_format(path, content);

  StoredImage stored = decode({path, content, request});
  Picture& picture = stored.picture;
  Decoded decoded{.picture = {},
                  .holds_numbers = picture.dtype == DType::f32,
                  .has_more_pages = stored.has_more_pages,
                  .was_resized = stored.was_resized,
                  .orientation = stored.orientation};
  if (decoded.holds_numbers &&
      !std::ranges::all_of(values_in<float>(picture.pixels), is_usable_number))
    fail("{} has a pixel that is NaN, not finite or marked as missing; fill such pixels in", path);
  if (request.as_stored) {
    decoded.has_alpha = stored.has_alpha;
    decoded.palette = std::move(stored.palette);
  } else {
    if (picture.dtype == DType::u16) narrow_16_bits(stored, request.dtype, decoded);
    if (stored.has_alpha) remove_opacity(picture);
  }
  turn_upright(picture, stored.orientation);
  decoded.picture = std::move(picture);
  return decoded;
}

bool has_image_name(const std::filesystem::path& path) {
  return is_one_of(lower_case(path.extension().string()),
                   {".png",  ".apng", ".jpg",  ".jpeg", ".jpe", ".jfif", ".mpo", ".bmp",
                    ".gif",  ".pbm",  ".pgm",  ".ppm",  ".pnm", ".pam",  ".pfm", ".tif",
                    ".tiff", ".webp", ".heic", ".heif", ".hif", ".avif"});
}

bool is_image_file(const std::filesystem::path& path) try {
  if (has_image_name(path)) return true;
  const std::string start = start_of_data_file(path, signature_bytes);
  if (has_at(start, 128, "DICM")) return false;  // its preamble may be a TIFF's header
  const ImageDecoder decode = decoder_for(start);
  // A list of labels may begin with "P1 " as well.
  return decode != nullptr &&
         (decode != decode_pnm || start.starts_with("P5") || start.starts_with("P6"));
} catch (const Error&) {
  return false;
}

}  // namespace convlet
