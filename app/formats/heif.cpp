// HEIC and AVIF, through libheif. It is loaded at run time, since its codecs' patents and licences
// forbid distributing them with Convlet.
#include <libheif/heif.h>

#include <cstring>
#include <memory>

#include "app/formats/codecs.h"
#include "app/samples/pixel_range.h"
#include "runtime/system/child_process.h"
#include "runtime/system/environment.h"
#include "runtime/system/fail.h"
#include "runtime/system/platform.h"
#include "runtime/system/shared_library.h"

namespace convlet {
namespace {

/// On Windows, a bare name is looked for only in System32, so this searches the program's folder
/// and the PATH. MinGW names the library libheif.dll, and MSVC heif.dll.
std::string heif_path() {
  if (!on_windows) return "libheif.so.1";
  std::vector<std::filesystem::path> folders = listed_in("PATH");
  folders.insert(folders.begin(), std::filesystem::path(this_program()).parent_path());
  for (const std::filesystem::path& folder : folders)
    for (const char* name : {"libheif.dll", "heif.dll"})
      if (std::error_code ignored; folder.is_absolute() && exists(folder / name, ignored))
        return (folder / name).string();
  return "libheif.dll";
}

void* heif_symbol(const EncodedImage& file, const char* name) {
  static const SharedLibrary library = [] {
    SharedLibrary loaded(heif_path());
    // It loads the codecs. Releases before 1.13 have them built in, and lack it.
    if (void* init = loaded.error().empty() ? loaded.symbol("heif_init") : nullptr)
      reinterpret_cast<heif_error (*)(void*)>(init)(nullptr);
    return loaded;
  }();
  if (library.fault() != LoadFault::none && library.fault() != LoadFault::absent)
    fail(ErrorKind::io,
         "{} is a HEIC or AVIF image, and libheif, which reads those, does not load: {}; "
         "install all of libheif, or save the image as a JPEG",
         file.name, library.error());
  void* symbol = library.error().empty() ? library.symbol(name) : nullptr;
  if (symbol == nullptr)
    fail(
        ErrorKind::io,
        "{} is a HEIC or AVIF image, and libheif, which reads those, is missing or too old; {}, or "
        "save the image as a JPEG",
        file.name,
        on_windows ? "put libheif.dll beside convlet.exe or on the PATH"
                   : "install the package libheif1 (libheif on Fedora)");
  return symbol;
}

#define CONVLET_HEIF(name) \
  reinterpret_cast<decltype(&heif_##name)>(heif_symbol(file, "heif_" #name))

void check_heif(const EncodedImage& file, const heif_error& error) {
  constexpr int plugin_loading_error = 11;  // which older headers do not name
  if (error.code == heif_error_Ok) return;
  if (error.subcode == heif_suberror_Unsupported_codec ||
      static_cast<int>(error.code) == plugin_loading_error)
    fail(ErrorKind::io,
         "{} needs a codec that libheif lacks here; install the package {}, or save the image as a "
         "JPEG",
         file.name, file.slice(8, 3) == "avi" ? "libheif-plugin-dav1d" : "libheif-plugin-libde265");
  if (error.code == heif_error_Unsupported_feature || error.code == heif_error_Unsupported_filetype)
    fail(
        "{} is a kind of HEIC or AVIF that the installed libheif cannot read ({}); save it as a "
        "JPEG",
        file.name, error.message);
  file.fail_damaged();
}

}  // namespace

StoredImage decode_heif(const EncodedImage& file) {
  const std::shared_ptr<heif_context> context(CONVLET_HEIF(context_alloc)(),
                                              CONVLET_HEIF(context_free));
  check_heif(file, CONVLET_HEIF(context_read_from_memory_without_copy)(
                       context.get(), file.bytes.data(), file.bytes.size(), nullptr));
  heif_image_handle* handle = nullptr;
  check_heif(file, CONVLET_HEIF(context_get_primary_image_handle)(context.get(), &handle));
  const std::shared_ptr<heif_image_handle> held_handle(handle, CONVLET_HEIF(image_handle_release));

  const bool deep = CONVLET_HEIF(image_handle_get_luma_bits_per_pixel)(handle) > 8;
  const bool has_alpha = CONVLET_HEIF(image_handle_has_alpha_channel)(handle) != 0;
  // The estimate covers the codec's frames and code, libheif's conversions, and the copy made here.
  file.check_size(CONVLET_HEIF(image_handle_get_width)(handle),
                  CONVLET_HEIF(image_handle_get_height)(handle), deep ? 28 : 14, 12 << 20);
  const heif_chroma chroma =
      deep ? (has_alpha ? heif_chroma_interleaved_RRGGBBAA_LE : heif_chroma_interleaved_RRGGBB_LE)
           : (has_alpha ? heif_chroma_interleaved_RGBA : heif_chroma_interleaved_RGB);
  // This also turns and crops it as the file says, so EXIF's orientation must not be applied.
  heif_image* image = nullptr;
  check_heif(file,
             CONVLET_HEIF(decode_image)(handle, &image, heif_colorspace_RGB, chroma, nullptr));
  const std::shared_ptr<heif_image> held_image(image, CONVLET_HEIF(image_release));

  constexpr heif_channel all = heif_channel_interleaved;
  int stride = 0;
  const std::uint8_t* rows = CONVLET_HEIF(image_get_plane_readonly)(image, all, &stride);
  const ImageShape shape{has_alpha ? 4 : 3, CONVLET_HEIF(image_get_height)(image, all),
                         CONVLET_HEIF(image_get_width)(image, all)};
  if (rows == nullptr) file.fail_damaged();
  file.check_size(shape.width, shape.height, 0);
  Picture picture = Picture::black(shape, deep ? DType::u16 : DType::u8);
  const std::size_t row_bytes = picture.pixels.size() / shape.height;
  for (std::size_t y = 0; y < static_cast<std::size_t>(shape.height); ++y)
    std::memcpy(&picture.pixels[y * row_bytes], rows + y * stride, row_bytes);
  if (deep) {
    const double white = std::exp2(CONVLET_HEIF(image_get_bits_per_pixel_range)(image, all)) - 1;
    for (std::uint16_t& value : values_in<std::uint16_t>(picture.pixels))
      value = nearest_pixel<std::uint16_t>(value * 65535.0 / std::max(white, 1.0));
  }
  return {std::move(picture), has_alpha};
}

#undef CONVLET_HEIF

}  // namespace convlet
