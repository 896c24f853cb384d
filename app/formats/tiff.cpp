// TIFF, through libtiff. Grey, RGB, CMYK and multi-band images keep their bit depth. libtiff
// converts other colour spaces to 8-bit RGB.
#include <tiffio.h>

#include <array>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <memory>

#include "app/formats/array.h"
#include "app/formats/codecs.h"
#include "data/pixel_types.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

constexpr int max_tiff_pages = 4096;

/// A file in memory, which libtiff reads as if it were mapped.
class TiffFile {
 public:
  explicit TiffFile(const EncodedImage& file) : file_(file), bytes_(file.bytes) {
    const std::unique_ptr<TIFFOpenOptions, void (*)(TIFFOpenOptions*)> options(
        TIFFOpenOptionsAlloc(), TIFFOpenOptionsFree);
    if (!options) throw std::bad_alloc();
    TIFFOpenOptionsSetErrorHandlerExtR(options.get(), on_error, this);
    TIFFOpenOptionsSetWarningHandlerExtR(options.get(), on_warning, this);
    TIFFOpenOptionsSetMaxSingleMemAlloc(
        options.get(), static_cast<tmsize_t>(std::min<std::size_t>(file.request.room, 1 << 30)));
    tiff_ = TIFFClientOpenExt(
        "", "r", this, read, [](thandle_t, void*, tmsize_t) { return tmsize_t{0}; }, seek,
        [](thandle_t) { return 0; }, size, map, [](thandle_t, void*, toff_t) {}, options.get());
    if (tiff_ == nullptr) file.fail_damaged();
  }
  TiffFile(const TiffFile&) = delete;
  TiffFile& operator=(const TiffFile&) = delete;
  ~TiffFile() { TIFFClose(tiff_); }

  TIFF* get() const { return tiff_; }
  /// Of the current page.
  template <class Value = std::uint16_t>
  Value field(ttag_t tag, Value otherwise = {}) const {
    TIFFGetFieldDefaulted(tiff_, tag, &otherwise);
    return otherwise;
  }

  /// Whether a sparse file leaves this strip or tile out.
  bool is_empty(std::uint32_t block) const {
    return !lacks_offsets_ && TIFFGetStrileOffset(tiff_, block) == 0 &&
           TIFFGetStrileByteCount(tiff_, block) == 0;
  }

  /// What the samples of an empty strip or tile are: GDAL's no-data value, or else 0.
  double empty_value() const {
    const TIFFField* tag = TIFFFindField(tiff_, TIFFTAG_GDAL_NODATA, TIFF_ASCII);
    if (tag == nullptr) return 0;
    std::uint32_t size = 0;
    const char* text = nullptr;
    // Versions of libtiff that do not know the tag give its size too.
    if (TIFFFieldPassCount(tag) != 0)
      TIFFGetField(tiff_, TIFFTAG_GDAL_NODATA, &size, &text);
    else if (TIFFGetField(tiff_, TIFFTAG_GDAL_NODATA, &text) != 0)
      size = static_cast<std::uint32_t>(std::strlen(text));
    const std::string_view number(text, size);
    const double value = parse_number<double>(number.substr(0, number.find('\0'))).value_or(0);
    return std::isnan(value) && field(TIFFTAG_SAMPLEFORMAT) != SAMPLEFORMAT_IEEEFP ? 0 : value;
  }

  /// For when libtiff could not decode the pixels.
  [[noreturn]] void fail_to_decode() const {
    const std::string error = lower_case(error_.data());
    for (const char* words : {"not supported", "not implemented", "not configured", "precision"})
      if (contains(error, words)) fail_unsupported(error_.data());
    file_.fail_damaged();
  }

  [[noreturn]] void fail_unsupported(const char* reason) const {
    fail(
        "{} is a kind of TIFF that Convlet cannot read ({}); save it as RGB or grey, with LZW or "
        "Deflate",
        file_.name, printable(reason));
  }

 private:
  static int on_error(TIFF* /*tiff*/, void* self, const char* /*module*/, const char* format,
                      va_list arguments) {
    std::vsnprintf(of(self).error_.data(), of(self).error_.size(), format, arguments);
    return 1;
  }
  static int on_warning(TIFF* /*tiff*/, void* self, const char* module, const char* /*format*/,
                        va_list /*arguments*/) {
    // libtiff pads a list of offsets that is too short with zeros, which would look sparse.
    if (module != nullptr && std::strcmp(module, "TIFFFetchStripThing") == 0)
      of(self).lacks_offsets_ = true;
    return 1;
  }
  static TiffFile& of(thandle_t self) { return *static_cast<TiffFile*>(self); }
  static toff_t size(thandle_t self) { return of(self).bytes_.size(); }
  static tmsize_t read(thandle_t self, void* to, tmsize_t count) {
    TiffFile& file = of(self);
    if (file.at_ > size(self)) return 0;
    const std::size_t copied = file.bytes_.copy(static_cast<char*>(to), count, file.at_);
    file.at_ += copied;
    return static_cast<tmsize_t>(copied);
  }
  static toff_t seek(thandle_t self, toff_t offset, int from) {
    toff_t& at = of(self).at_;
    return at = offset + (from == SEEK_CUR ? at : from == SEEK_END ? size(self) : 0);
  }
  static int map(thandle_t self, void** start, toff_t* bytes) {
    *start = const_cast<char*>(of(self).bytes_.data());
    *bytes = size(self);
    return 1;
  }

  const EncodedImage& file_;
  std::string_view bytes_;
  std::array<char, 256> error_{};  // libtiff's last
  bool lacks_offsets_ = false;
  toff_t at_ = 0;
  TIFF* tiff_ = nullptr;
};

struct TiffPage {
  explicit TiffPage(const TiffFile& tiff)
      : width(tiff.field<std::uint32_t>(TIFFTAG_IMAGEWIDTH)),
        height(tiff.field<std::uint32_t>(TIFFTAG_IMAGELENGTH)),
        samples(tiff.field(TIFFTAG_SAMPLESPERPIXEL)),
        bits(tiff.field(TIFFTAG_BITSPERSAMPLE)),
        format(tiff.field(TIFFTAG_SAMPLEFORMAT)),
        photometric(tiff.field<std::uint16_t>(TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK)) {}

  std::size_t width;
  std::size_t height;
  std::size_t samples;
  int bits;
  int format;
  int photometric;

  bool operator==(const TiffPage&) const = default;
  char kind() const {
    return format == SAMPLEFORMAT_IEEEFP ? 'f' : format == SAMPLEFORMAT_INT ? 'i' : 'u';
  }
  /// Whether the type's maximum means white. Grey integers of over 24 bits are counts.
  bool has_white() const { return kind() == 'u' && (bits <= 24 || photometric >= PHOTOMETRIC_RGB); }
  DType dtype() const { return !has_white() ? DType::f32 : bits > 8 ? DType::u16 : DType::u8; }
  /// The factor that scales its values to the range of dtype().
  double factor() const { return has_white() ? white_of(dtype()) / (std::exp2(bits) - 1) : 1; }
  bool has_known_numbers() const {
    if (format == SAMPLEFORMAT_COMPLEXINT || format == SAMPLEFORMAT_COMPLEXIEEEFP) return false;
    return bits == 16 || bits == 32 || bits == 64 || (kind() == 'i' && bits == 8) ||
           (kind() == 'u' && bits > 0 && bits <= 24 && (bits < 16 || bits == 24));
  }
  /// The number of colour channels, without alpha or extra bands.
  int colours() const {
    return photometric == PHOTOMETRIC_SEPARATED ? 4 : photometric == PHOTOMETRIC_RGB ? 3 : 1;
  }

  double sample(const std::uint8_t* row, std::size_t index) const {
    if (bits % 8 == 0) return number_at(row + index * (bits / 8), {kind(), bits / 8});
    unsigned value = 0;
    for (std::size_t bit = index * bits; bit < (index + 1) * bits; ++bit)
      value = value << 1 | (row[bit / 8] >> (7 - bit % 8) & 1);
    return value;
  }
};

/// The width and height of the current page's tiles or strips.
std::pair<std::size_t, std::size_t> tiff_block_size(const TiffFile& tiff, const TiffPage& page) {
  if (TIFFIsTiled(tiff.get()) == 0)
    return {page.width, tiff.field<std::uint32_t>(TIFFTAG_ROWSPERSTRIP)};
  return {tiff.field<std::uint32_t>(TIFFTAG_TILEWIDTH),
          tiff.field<std::uint32_t>(TIFFTAG_TILELENGTH)};
}

/// Reads the current page, in strips or tiles, into the channels from `first_channel` on.
template <class Value>
void read_tiff_page(const EncodedImage& file, const TiffFile& tiff, const TiffPage& page,
                    std::size_t first_channel, Picture& picture) {
  const bool tiled = TIFFIsTiled(tiff.get()) != 0;
  const auto [block_width, block_height] = tiff_block_size(tiff, page);
  const std::size_t together =
      tiff.field(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE ? 1 : page.samples;
  const std::size_t row_bytes = (block_width * together * page.bits + 7) / 8;
  const tmsize_t block_bytes = tiled ? TIFFTileSize(tiff.get()) : TIFFStripSize(tiff.get());
  if (block_width == 0 || block_height == 0 || block_bytes <= 0 ||
      static_cast<std::size_t>(block_bytes) > picture.pixels.size() * 2 + (256 << 20))
    file.fail_damaged();
  file.check_size(1, 1, static_cast<double>(picture.pixels.size()),
                  2 * static_cast<double>(block_bytes));

  Pixels block(block_bytes);
  const std::size_t channels = picture.shape.channels;
  const bool as_stored = page.bits == 8 * sizeof(Value) &&
                         (page.kind() == 'f') == (sizeof(Value) == 4) && page.kind() != 'i';
  const double factor = page.factor();
  const auto empty = nearest_pixel<Value>(factor * tiff.empty_value());
  const auto copy_row = [&](const std::uint8_t* row, std::size_t columns, Value* to) {
    if (row != nullptr && as_stored && together == channels)
      return void(std::memcpy(to, row, columns * channels * sizeof(Value)));
    for (std::size_t x = 0; x < columns; ++x)
      for (std::size_t c = 0; c < together; ++c)
        to[x * channels + c] =
            row == nullptr ? empty
                           : nearest_pixel<Value>(factor * page.sample(row, x * together + c));
  };
  const auto read_block = tiled ? TIFFReadEncodedTile : TIFFReadEncodedStrip;
  std::uint32_t number = 0;
  for (std::size_t plane = 0; plane < page.samples; plane += together)
    for (std::size_t top = 0; top < page.height; top += block_height)
      for (std::size_t left = 0; left < page.width; left += block_width, ++number) {
        const std::size_t rows = std::min(block_height, page.height - top);
        const bool is_empty = tiff.is_empty(number);
        if (!is_empty && read_block(tiff.get(), number, block.data(), block_bytes) <
                             static_cast<tmsize_t>(rows * row_bytes))
          tiff.fail_to_decode();
        for (std::size_t y = 0; y < rows; ++y)
          copy_row(is_empty ? nullptr : &block[y * row_bytes],
                   std::min(block_width, page.width - left),
                   &values_in<Value>(picture.pixels)[((top + y) * page.width + left) * channels +
                                                     first_channel + plane]);
      }
}

Picture tiff_as_rgb(const EncodedImage& file, const TiffFile& tiff, const TiffPage& page) {
  file.check_size(static_cast<std::int64_t>(page.width), static_cast<std::int64_t>(page.height),
                  16);
  TIFFRGBAImage reader{};
  if (std::array<char, 1024> reason{};
      TIFFRGBAImageBegin(&reader, tiff.get(), 1, reason.data()) == 0)
    tiff.fail_unsupported(reason.data());
  const std::unique_ptr<TIFFRGBAImage, void (*)(TIFFRGBAImage*)> end(&reader, TIFFRGBAImageEnd);
  // Asked for the file's own orientation, libtiff leaves the rows as they are.
  reader.req_orientation = reader.orientation;
  const auto [block_width, block_height] = tiff_block_size(tiff, page);
  if (block_width == 0 || block_height == 0) file.fail_damaged();

  Picture picture =
      Picture::black({4, static_cast<int>(page.height), static_cast<int>(page.width)});
  const std::span pixels = values_in<std::uint32_t>(picture.pixels);
  const std::uint32_t empty =
      0xFF000000 | 0x010101U * nearest_pixel<std::uint8_t>(tiff.empty_value());
  std::vector<std::uint32_t> block;
  std::uint32_t number = 0;
  for (std::size_t top = 0; top < page.height; top += block_height)
    for (std::size_t left = 0; left < page.width; left += block_width, ++number) {
      const auto rows = static_cast<std::uint32_t>(std::min(block_height, page.height - top));
      const auto columns = static_cast<std::uint32_t>(std::min(block_width, page.width - left));
      block.assign(std::size_t{rows} * columns, empty);
      reader.row_offset = static_cast<int>(top);
      reader.col_offset = static_cast<int>(left);
      if (!tiff.is_empty(number) && TIFFRGBAImageGet(&reader, block.data(), columns, rows) == 0)
        tiff.fail_to_decode();
      for (std::size_t y = 0; y < rows; ++y)
        std::copy_n(&block[y * columns], columns, &pixels[(top + y) * page.width + left]);
    }
  return picture;
}

/// Counts the leading pages that match the first, and reports whether any others are not previews.
std::pair<std::size_t, bool> count_tiff_pages(const TiffFile& tiff, const TiffPage& first) {
  std::size_t alike = 1;
  bool others = false;
  for (std::size_t i = 1; i < max_tiff_pages && TIFFReadDirectory(tiff.get()) != 0; ++i) {
    const bool preview = (tiff.field<std::uint32_t>(TIFFTAG_SUBFILETYPE) &
                          (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)) != 0;
    if (alike == i && !preview && TiffPage(tiff) == first)
      ++alike;
    else
      others = others || !preview;
  }
  return {alike, others};
}

/// tifffile, ImageJ and microscopes write each band as a page, and say so here.
bool pages_are_bands(const TiffFile& tiff) {
  const std::string_view description = tiff.field<const char*>(TIFFTAG_IMAGEDESCRIPTION, "");
  return description.starts_with("{\"shape\"") || description.starts_with("ImageJ=") ||
         contains(description, "<OME");
}

/// tifffile writes an array of (height, width, bands) as `height` pages of (width, bands).
void put_bands_last(Picture& picture) {
  const auto [pages, rows, columns] = picture.shape;
  if (comes_channels_first({pages, rows, columns})) return;
  // A picture of (rows x columns) pixels and `pages` channels, with those two swapped.
  picture.shape = {1, rows * columns, pages};
  turn_upright(picture, 5);
  picture.shape = {columns, pages, rows};
}

/// Undoes premultiplied alpha.
void unpremultiply_alpha(Picture& picture) {
  const std::size_t channels = picture.shape.channels;
  with_values(picture.dtype, picture.pixels, [&]<class Value>(std::span<Value> values) {
    for (std::size_t i = 0; i < values.size(); i += channels)
      for (std::size_t c = 0; c + 1 < channels && values[i + channels - 1] > 0; ++c)
        values[i + c] = nearest_pixel<Value>(1.0 * values[i + c] * white_pixel<Value> /
                                             values[i + channels - 1]);
  });
}

/// Puts RGB in the place of the first `colours` channels, and keeps `more` of those after them.
/// to_rgb(pixel, channel) gives a number from 0 to 1.
void recolour(Picture& picture, int colours, int more, DType dtype, const auto& to_rgb) {
  const std::size_t channels = picture.shape.channels;
  Picture result = Picture::black({3 + more, picture.shape.height, picture.shape.width}, dtype);
  const double white = white_of(picture.dtype);
  with_values(picture.dtype, picture.pixels, [&](auto from) {
    with_values(dtype, result.pixels, [&]<class Value>(std::span<Value> to) {
      Value* next = to.data();
      for (std::size_t i = 0; i < from.size(); i += channels) {
        const auto pixel = [&](int c) { return from[i + c] / white; };
        for (int c = 0; c < 3 + more; ++c)
          *next++ = nearest_pixel<Value>(white_pixel<Value> *
                                         (c < 3 ? to_rgb(pixel, c) : pixel(colours + c - 3)));
      }
    });
  });
  picture = std::move(result);
}

void apply_tiff_palette(const EncodedImage& file, const TiffFile& tiff, const TiffPage& page,
                        Picture& picture) {
  std::array<const std::uint16_t*, 3> tables{};
  if (!page.has_white() || page.bits > 16 ||
      TIFFGetField(tiff.get(), TIFFTAG_COLORMAP, tables.data(), &tables[1], &tables[2]) == 0)
    file.fail_damaged();
  const int last = (1 << page.bits) - 1;
  // The entries should have 16 bits, but old programs wrote 8.
  const bool deep = std::ranges::any_of(tables, [&](const std::uint16_t* table) {
    return *std::max_element(table, table + last + 1) > 255;
  });
  recolour(picture, 1, page.samples > 1 ? 1 : 0, DType::u8, [&](const auto& pixel, int c) {
    return (tables.at(c)[std::lround(pixel(0) * last)] >> (deep ? 8 : 0)) / 255.0;
  });
}

/// Decides whether the channel after the colours is alpha, or a band such as infrared.
void find_tiff_alpha(const TiffFile& tiff, const TiffPage& page, int wanted, StoredImage& image) {
  const int channels = image.picture.shape.channels;
  if (static_cast<int>(page.samples) != page.colours() + 1 || wanted == channels) return;
  std::uint16_t count = 0;
  const std::uint16_t* extras = nullptr;
  TIFFGetFieldDefaulted(tiff.get(), TIFFTAG_EXTRASAMPLES, &count, &extras);
  const int extra = count > 0 ? extras[0] : EXTRASAMPLE_UNSPECIFIED;
  if (extra == EXTRASAMPLE_UNSPECIFIED) {
    // An unspecified channel is dropped only if it is white throughout, and so is padding.
    image.has_alpha = with_values(
        image.picture.dtype, image.picture.pixels, [&]<class Value>(std::span<Value> all) {
          for (std::size_t i = channels - 1; i < all.size(); i += channels)
            if (all[i] != white_pixel<Value>) return false;
          return true;
        });
    return;
  }
  image.has_alpha = page.bits <= 8 || wanted > 0 || has_opaque_pixel(image.picture);
  if (image.has_alpha && extra == EXTRASAMPLE_ASSOCALPHA) unpremultiply_alpha(image.picture);
}

}  // namespace

StoredImage decode_tiff(const EncodedImage& file) {
  const TiffFile tiff(file);
  const TiffPage page(tiff);
  const auto width = static_cast<std::int64_t>(page.width);
  const auto height = static_cast<std::int64_t>(page.height);
  file.check_size(width, height, 0);
  const int compression = tiff.field(TIFFTAG_COMPRESSION);
  if (TIFFIsCODECConfigured(static_cast<std::uint16_t>(compression)) == 0)
    fail("{} is a TIFF with compression {}, which Convlet cannot read; save it with LZW or Deflate",
         file.name, compression);
  const bool banded =
      page.samples == 1 && page.photometric < PHOTOMETRIC_RGB && pages_are_bands(tiff);
  const auto [alike, others] = count_tiff_pages(TiffFile(file), page);
  StoredImage image{.picture = {},
                    .orientation = tiff.field(TIFFTAG_ORIENTATION),
                    .has_more_pages = others || alike > 1};

  if (page.photometric > PHOTOMETRIC_SEPARATED || compression == COMPRESSION_OJPEG) {
    image.picture = tiff_as_rgb(file, tiff, page);
    image.has_alpha = true;
    unpremultiply_alpha(image.picture);
    return image;
  }
  if (!page.has_known_numbers())
    fail("{} is a TIFF with a rare kind of {}-bit numbers; save it with 8 or 16 bits, or as floats",
         file.name, page.bits);

  const std::size_t pages = banded ? alike : 1;
  if (banded) image.has_more_pages = others;
  const std::size_t channels = page.samples * pages;
  if (static_cast<int>(page.samples) < page.colours()) file.fail_damaged();
  if (channels * page.width * page.height > max_image_values)
    fail("{} has {} bands of {} by {}, past the limit of {} million values; make it smaller",
         file.name, channels, width, height, max_image_values / 1'000'000);
  file.check_size(width, height,
                  static_cast<double>((channels + std::max<std::size_t>(channels, 4)) *
                                      bytes_of(page.dtype())));
  image.picture = Picture::black(
      {static_cast<int>(channels), static_cast<int>(height), static_cast<int>(width)},
      page.dtype());
  for (std::size_t i = 0; i < pages; ++i) {
    if (i > 0 && TIFFReadDirectory(tiff.get()) == 0) file.fail_damaged();
    with_pixel_type(page.dtype(), [&]<class Value>(Value) {
      read_tiff_page<Value>(file, tiff, page, i, image.picture);
    });
  }
  Picture& picture = image.picture;
  if (pages > 1) put_bands_last(picture);
  // In a mask, the palette is only a way to display the class numbers, as Fiji's lookup tables are.
  if (page.photometric == PHOTOMETRIC_PALETTE && !file.request.as_stored)
    apply_tiff_palette(file, tiff, page, picture);
  if (page.photometric == PHOTOMETRIC_SEPARATED)
    recolour(picture, 4, page.samples > 4 ? 1 : 0, picture.dtype,
             [](const auto& ink, int c) { return (1 - ink(c)) * (1 - ink(3)); });
  if (page.photometric == PHOTOMETRIC_MINISWHITE && page.samples == 1 && page.has_white() &&
      !file.request.as_stored)
    invert(picture);
  const int wanted = file.request.destined.value_or(ImageShape{}).channels;
  find_tiff_alpha(tiff, page, wanted, image);
  // Drop the extra bands of a colour image if only RGB or grey is wanted.
  if (page.photometric >= PHOTOMETRIC_RGB && !image.has_alpha && picture.shape.channels > 3 &&
      can_convert(wanted, 3))
    recolour(picture, 3, 0, picture.dtype, [](const auto& pixel, int c) { return pixel(c); });
  return image;
}

}  // namespace convlet
