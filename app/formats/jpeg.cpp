// JPEG as cameras write it, through libjpeg-turbo.
#include <algorithm>
#include <csetjmp>
#include <cstdio>

// jpeglib.h needs <cstdio>.
#include <jpeglib.h>
// jerror.h needs jpeglib.h.
#include <jerror.h>

#include "app/formats/codecs.h"
#include "app/samples/resample.h"
#include "runtime/system/fail.h"

namespace convlet {
namespace {

constexpr int exif_marker = JPEG_APP0 + 1;
constexpr int max_scans = 500;  // cameras write about ten, and each is a pass over the image

class Decoder {
 public:
  explicit Decoder(const EncodedImage& file) : file_(file) {
    info.err = jpeg_std_error(&errors_);
    info.client_data = this;
    errors_.error_exit = give_up;
    errors_.emit_message = [](j_common_ptr common, int /*level*/) {
      // libjpeg would paint the missing part grey. Filler and a lost end marker do no harm.
      const int code = common->err->msg_code;
      const bool in_scans = static_cast<Decoder*>(common->client_data)->info.progressive_mode != 0;
      if (code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE || code == JWRN_MUST_RESYNC ||
          (code == JWRN_JPEG_EOF && in_scans))
        give_up(common);
    };
    progress_.progress_monitor = [](j_common_ptr common) {
      if (static_cast<Decoder*>(common->client_data)->info.input_scan_number > max_scans)
        give_up(common);
    };
    call([&] { jpeg_create_decompress(&info); });
    info.progress = &progress_;
  }
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  ~Decoder() { jpeg_destroy_decompress(&info); }

  /// libjpeg reports errors by jumping back here, so `calls` must own nothing with a destructor.
  void call(const auto& calls) {
    if (setjmp(back_) == 0) return calls();
    if (errors_.msg_code == JERR_OUT_OF_MEMORY) throw std::bad_alloc();
    if (errors_.msg_code == JERR_BAD_PRECISION || errors_.msg_code == JERR_SOF_UNSUPPORTED)
      fail("{} is a 12-bit or lossless JPEG, which Convlet cannot read; save it as a PNG",
           file_.name);
    file_.fail_damaged();
  }

  jpeg_decompress_struct info{};

 private:
  [[noreturn]] static void give_up(j_common_ptr common) {
    std::longjmp(static_cast<Decoder*>(common->client_data)->back_, 1);
  }

  const EncodedImage& file_;
  jpeg_error_mgr errors_{};
  jpeg_progress_mgr progress_{};
  std::jmp_buf back_{};
};

int orientation_of(const jpeg_decompress_struct& info) {
  for (auto* marker = info.marker_list; marker != nullptr; marker = marker->next)
    if (const int orientation =
            exif_orientation(as_text(std::span(marker->data, marker->data_length))))
      return orientation;
  return 1;
}

/// Keeps at least 1.5 times the wanted size, so that the resize still has pixels to average.
unsigned scale_divisor(const jpeg_decompress_struct& info, ImageShape destined, int orientation) {
  if (orientation >= 5) std::swap(destined.height, destined.width);
  unsigned divisor = 8;
  while (divisor > 1 && (info.image_width < 1.5 * divisor * destined.width ||
                         info.image_height < 1.5 * divisor * destined.height))
    divisor /= 2;
  return divisor;
}

/// CMYK JPEGs store inverted values, by Adobe's convention.
void cmyk_to_rgb(Picture& picture) {
  Pixels& pixels = picture.pixels;
  std::size_t size = 0;
  for (std::size_t i = 0; i < pixels.size(); i += 4) {
    const int white = pixels[i + 3];
    for (std::size_t c = 0; c < 3; ++c) pixels[size++] = (pixels[i + c] * white + 127) / 255;
  }
  pixels.resize(size);
  picture.shape.channels = 3;
}

/// How to resize the rows as they are decoded, which saves memory. Not for a model of 16-bit or
/// float pixels, since the result here is rounded to bytes.
std::optional<Resizing> resizing_of_rows(const DecodeRequest& request, int orientation) {
  if (!request.destined || request.resample == Resample::draft ||
      request.dtype.value_or(DType::u8) != DType::u8)
    return std::nullopt;
  Resizing resizing{request.destined->height, request.destined->width, request.resize,
                    request.resample, Turn(orientation)};
  if (resizing.turn.swaps_axes) std::swap(resizing.height, resizing.width);
  return resizing;
}

}  // namespace

StoredImage decode_jpeg(const EncodedImage& file) {
  const std::string_view content = file.bytes;
  const std::optional<ImageShape> destined = file.request.destined;
  Decoder decoder(file);
  jpeg_decompress_struct& info = decoder.info;
  decoder.call([&] {
    jpeg_mem_src(&info, reinterpret_cast<const unsigned char*>(content.data()), content.size());
    jpeg_save_markers(&info, exif_marker, 0xFFFF);
    jpeg_read_header(&info, TRUE);
  });
  const int orientation = orientation_of(info);
  if (destined && destined->height > 0 && file.request.resample == Resample::draft)
    info.scale_denom = scale_divisor(info, *destined, orientation);
  bool held_whole = false;  // at its full size, until the last scan has been read
  decoder.call([&] {
    jpeg_calc_output_dimensions(&info);
    held_whole = jpeg_has_multiple_scans(&info) != 0;
  });
  double coefficients = 0;
  for (const jpeg_component_info& part :
       std::span(info.comp_info, held_whole ? info.num_components : 0))
    coefficients += 1.0 * part.width_in_blocks * part.height_in_blocks * sizeof(JBLOCK);
  if (held_whole) file.check_size(info.image_width, info.image_height, 0);
  const ImageShape decoded{info.output_components, static_cast<int>(info.output_height),
                           static_cast<int>(info.output_width)};
  const std::optional<Resizing> resizing = resizing_of_rows(file.request, orientation);
  const Resizing kept = resizing.value_or(Resizing{decoded.height, decoded.width});
  // Rotating it, or converting it to grey, needs a copy.
  file.check_size(kept.width, kept.height, decoded.channels + (orientation > 1 ? 3 : 1),
                  coefficients);
  if (info.out_color_space == JCS_UNKNOWN) file.fail_damaged();

  decoder.call([&] { jpeg_start_decompress(&info); });
  const auto read_rows = [&](int count) {
    Picture rows = Picture::black({decoded.channels, count, decoded.width});
    decoder.call([&] {
      for (std::size_t at = 0; at < rows.pixels.size(); at += rows.pixels.size() / count) {
        JSAMPROW row = &rows.pixels[at];
        jpeg_read_scanlines(&info, &row, 1);
      }
    });
    if (decoded.channels == 4) cmyk_to_rgb(rows);
    return rows;
  };
  if (kept.height == decoded.height && kept.width == decoded.width)
    return {.picture = read_rows(decoded.height), .orientation = orientation};

  const bool is_grey = decoded.channels == 1 || destined.value_or(decoded).channels == 1;
  Resampler resampler({is_grey ? 1 : 3, decoded.height, decoded.width}, DType::u8, kept);
  for (int y = 0; y < decoded.height; ++y) {
    Picture row = read_rows(1);
    if (is_grey) change_channels(row, 1);
    resampler.add_row(row.pixels);
  }
  return {.picture = resampler.take(), .orientation = orientation, .was_resized = true};
}

}  // namespace convlet
