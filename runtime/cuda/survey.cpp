#include "runtime/cuda/survey.h"

#include <fmt/core.h>

#include <algorithm>

#include "runtime/cuda/advice.h"
#include "runtime/cuda/installs.h"
#include "runtime/cuda/probe.h"
#include "runtime/system/environment.h"
#include "runtime/system/text.h"
#include "runtime/system/units.h"

namespace convlet::cuda {
namespace {

struct Library {
  const char* name;
  const char* title;
  int oldest;
  int newest;
};
constexpr Library cublas{"cublas", "cuBLAS", 11, 13};
constexpr Library cudnn{"cudnn", "cuDNN", 8, 9};

class Surveyor {
 public:
  Surveyor(int ordinal, const DeviceOptions& options, bool thorough)
      : command_(probe_command(options)),
        roots_(options.library_folders),
        thorough_(thorough),
        setup_{ordinal} {}

  Survey run() {
    const bool gpu = check_driver();
    if (gpu || thorough_) {
      folders_ = library_folders(roots_);
      const std::vector<Install> working = check_cublas();
      if (gpu && working.empty()) survey_.reason = first_fault(cublas);
      if (!working.empty()) setup_.cublas = working[0].path;
      if (!working.empty() || thorough_) check_cudnn(working);
      if (survey_.reason.empty() && setup_.cudnn.empty()) survey_.reason = first_fault(cudnn);
    }
    if (gpu) survey_.setup = setup_;
    return std::move(survey_);
  }

 private:
  bool fault(const char* name, std::string detail, std::string fix) {
    survey_.checks.push_back({name, false, std::move(detail), std::move(fix)});
    return false;
  }
  bool no_gpu(const char* name, const std::string& detail, std::string fix) {
    survey_.reason = detail;
    return fault(name, detail, std::move(fix));
  }
  std::string first_fault(const Library& library) const {
    return std::ranges::find(survey_.checks, library.name, &Check::name)->detail;
  }
  static bool switched_off(const char* name) {
    return contains(lower_case(environment("CONVLET_CUDA_DISABLE")), name);
  }

  bool check_driver() {
    if (!has_kernels())
      return no_gpu("build",
                    "this build is CPU-only: neither clang nor nvcc compiled its GPU kernels",
                    "install clang, and build Convlet again");
    if (switched_off("driver"))
      return no_gpu("driver", "the GPU is switched off by CONVLET_CUDA_DISABLE",
                    "unset that variable");

    const std::string driver = find_driver();
    const ProbeResult result = run_probe(command_, {setup_.ordinal, driver}, thorough_);
    if (result.fault == Fault::library_absent)
      return no_gpu("driver", "no NVIDIA driver was found",
                    "if this machine has an NVIDIA card, install its driver; no toolkit is needed");
    if (result.fault == Fault::probe_absent)
      return no_gpu("driver", "the NVIDIA driver is not used: " + result.error,
                    "set CONVLET_PROBE to the path of convlet");
    if (!result.works())
      return no_gpu("driver", "the NVIDIA driver does not work: " + result.error,
                    driver_fix(result.fault));

    setup_.driver = driver;
    card_ = result.card;
    survey_.checks.push_back({"driver",
                              true,
                              fmt::format("for CUDA up to {}.{}, at {}", card_.driver_cuda / 1000,
                                          card_.driver_cuda % 1000 / 10, result.driver_path),
                              {}});
    survey_.checks.push_back(
        {"card",
         true,
         fmt::format("{} (sm_{}), {} of {} free", card_.name, card_.capability,
                     format_bytes(result.free_bytes), format_bytes(result.total_bytes)),
         {}});
    return true;
  }

  bool has_card() const { return !setup_.driver.empty(); }
  std::string install_fix() const { return has_card() ? how_to_install(card_) : ""; }

  /// The installations of a library. If there are none, it adds a check that says why.
  std::vector<Install> installs_of(const Library& library) {
    if (switched_off(library.name)) {
      fault(library.name, fmt::format("{} is switched off by CONVLET_CUDA_DISABLE", library.title),
            "unset that variable");
      return {};
    }
    if (has_card() && how_to_install(card_).empty()) {
      fault(library.name,
            fmt::format("no {} that Convlet can load runs on this card (sm_{}), and none is needed",
                        library.title, card_.capability),
            "");
      return {};
    }
    std::vector<Install> installs = find_installs(folders_, library.name);
    if (const std::string chosen = environment("CONVLET_CUDA_PATH"); installs.empty())
      fault(library.name,
            fmt::format("{} was not found{}", library.title,
                        chosen.empty() ? "" : " under CONVLET_CUDA_PATH (" + chosen + ")"),
            install_fix());
    return installs;
  }

  /// `attempt` probes the install, unless its name or its files already show what is wrong.
  bool check(const Library& library, const Install& install, const auto& attempt) {
    ProbeResult result;
    if (install.major < library.oldest || install.major > library.newest)
      result.set_fault(Fault::other,
                       fmt::format("Convlet needs a version from {} to {}, and this is {}",
                                   library.oldest, library.newest, install.major));
    else if (std::string faults = file_faults(install); !faults.empty())
      result.set_fault(Fault::other, std::move(faults));
    else
      result = attempt();

    if (result.works()) {
      survey_.checks.push_back(
          {library.name,
           true,
           fmt::format("{} at {}{}", result.version, install.path,
                       has_card() ? "" : " (it loads; there is no card to try it on)"),
           {}});
      return true;
    }
    std::string fix = loading_fix(result.fault);
    if (fix.empty())
      fix = has_card() ? install_fix() : fmt::format("install {} again", library.title);
    return fault(
        library.name,
        fmt::format("{} at {} cannot be used: {}", library.title, install.path, result.error), fix);
  }

  /// The cuBLAS installations that work, one for each major version, since cuDNN needs the one of
  /// its own CUDA.
  std::vector<Install> check_cublas() {
    std::vector<Install> working;
    for (const Install& install : installs_of(cublas)) {
      const bool spare = std::ranges::count(working, install.major, &Install::major) > 0;
      if (spare && !thorough_) continue;
      const bool works = check(cublas, install, [&] {
        if (!has_card() || install.major <= newest_cuda(card_))
          return run_probe(command_, {setup_.ordinal, setup_.driver, install.path}, thorough_);
        ProbeResult too_new;
        too_new.set_fault(Fault::other,
                          fmt::format("it is for CUDA {}, and this card and driver stop at {}",
                                      install.major, newest_cuda(card_)));
        return too_new;
      });
      if (works && !spare) working.push_back(install);
    }
    return working;
  }

  void check_cudnn(std::vector<Install> partners) {
    for (const Install& install : installs_of(cudnn)) {
      if (!setup_.cudnn.empty() && !thorough_) return;
      // The cuBLAS whose path is nearest to this cuDNN's was most likely installed with it.
      std::ranges::stable_sort(partners, std::greater{}, [&](const Install& partner) {
        return std::ranges::mismatch(partner.path, install.path).in1 - partner.path.begin();
      });
      check(cudnn, install, [&] { return probe_cudnn(install, partners); });
    }
  }

  ProbeResult probe_cudnn(const Install& install, const std::vector<Install>& partners) {
    ProbeResult result;
    if (partners.empty()) {
      result = run_probe(command_, {.cudnn = install.path}, thorough_);
      if (has_card() && result.works())
        result.set_fault(Fault::other, "it needs a cuBLAS that works");
    }
    for (const Install& partner : partners) {
      const Setup pair{setup_.ordinal, setup_.driver, partner.path, install.path};
      result = run_probe(command_, pair, thorough_);
      if (result.works() && setup_.cudnn.empty()) setup_ = pair;
      if (result.fault != Fault::needs_other_cublas) break;  // another partner would change nothing
    }
    if (std::string cause = cudnn_mismatch(result.version, card_);
        !result.works() && !cause.empty())
      result.set_fault(Fault::other, std::move(cause));
    return result;
  }

  std::vector<std::string> command_;
  std::vector<std::filesystem::path> roots_;
  bool thorough_;
  Setup setup_;
  Card card_;
  std::vector<std::filesystem::path> folders_;
  Survey survey_;
};

}  // namespace

Survey survey(int ordinal, const DeviceOptions& options, bool thorough) {
  return Surveyor(ordinal, options, thorough).run();
}

}  // namespace convlet::cuda
