#include "runtime/cuda/survey.h"

#include <fmt/core.h>

#include <algorithm>

#include "convlet/process_group.h"
#include "runtime/cuda/advice.h"
#include "runtime/cuda/crashes.h"
#include "runtime/cuda/installs.h"
#include "runtime/cuda/probe.h"
#include "runtime/system/environment.h"
#include "runtime/system/fail.h"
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
  Surveyor(const DeviceOptions& options, bool thorough)
      : command_(probe_command(options)),
        roots_(options.library_folders),
        thorough_(thorough),
        setup_{named_card(options.name)
                   .value_or(options.processes != nullptr ? options.processes->local_rank() : 0)},
        is_named_(named_card(options.name).has_value()) {}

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
    if (!gpu) return std::move(survey_);
    advise_installing();
    survey_.setup = setup_;
    survey_.card = card_;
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
    ProbeResult result = run_probe(command_, {setup_.ordinal, driver}, thorough_);
    if (!is_named_ && result.cards > 0 && setup_.ordinal >= result.cards) {
      setup_.ordinal %= result.cards;  // there are more ranks than cards
      result = run_probe(command_, {setup_.ordinal, driver}, thorough_);
    }
    if (result.cards > 0 && setup_.ordinal >= result.cards)
      return no_gpu("card", result.error, "name a card by its number, from 0");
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
    for (const std::string& kernel : crashed_kernels(card_))
      fault(
          "kernel", kernel + " crashed this card, and is avoided",
          "report this with `convlet doctor --report report.md`; to try the kernel again, delete " +
              crash_file(card_).string());
    return true;
  }

  bool has_card() const { return !setup_.driver.empty(); }

  /// A fault that installing the library would cure. Its fix depends on what else is missing.
  bool fault_of_install(const Library& library, std::string detail) {
    to_install_.push_back(survey_.checks.size());
    return fault(library.name, std::move(detail), "");
  }

  void advise_installing() {
    const auto is_missing = [&](const Library& library, const std::string& in_use) {
      return in_use.empty() && std::ranges::any_of(to_install_, [&](std::size_t i) {
               return survey_.checks[i].name == library.name;
             });
    };
    Missing missing{is_missing(cublas, setup_.cublas), is_missing(cudnn, setup_.cudnn)};
    if (lone_cudnn_) {
      // pip replaces all that it has put in the advised folder, so a cuDNN there is fetched again.
      missing.cudnn = missing.cublas && lone_cudnn_->path.starts_with(advised_folder().string());
      missing.cublas_major = lone_cudnn_->major;
    }
    missing.cudnn = missing.cudnn && has_cudnn_package(card_);
    for (const std::size_t i : to_install_)
      if (Check& check = survey_.checks[i];
          check.name == cublas.name ? missing.cublas : missing.cudnn)
        check.fix = how_to_install(card_, missing);
  }

  /// The installations of a library. If there are none, it adds a check that says why.
  std::vector<Install> installs_of(const Library& library) {
    if (switched_off(library.name)) {
      fault(library.name, fmt::format("{} is switched off by CONVLET_CUDA_DISABLE", library.title),
            "unset that variable");
      return {};
    }
    if (has_card() && !can_use_libraries(card_)) {
      fault(library.name,
            fmt::format("no {} that Convlet can load runs on this card (sm_{}), and none is needed",
                        library.title, card_.capability),
            "");
      return {};
    }
    std::vector<Install> installs = find_installs(folders_, library.name);
    if (const std::string chosen = environment("CONVLET_CUDA_PATH"); installs.empty())
      fault_of_install(
          library, fmt::format("{} was not found{}", library.title,
                               chosen.empty() ? "" : " under CONVLET_CUDA_PATH (" + chosen + ")"));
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
    if (result.fault == Fault::needs_driver && !has_card()) {
      survey_.checks.push_back(
          {library.name,
           true,
           fmt::format("at {} (it cannot be tried without the driver)", install.path),
           {}});
      return true;
    }
    std::string detail =
        fmt::format("{} at {} cannot be used: {}", library.title, install.path, result.error);
    if (std::string fix = loading_fix(result.fault); !fix.empty())
      return fault(library.name, std::move(detail), std::move(fix));
    if (has_card()) return fault_of_install(library, std::move(detail));
    return fault(library.name, std::move(detail),
                 result.fault == Fault::needs_other_cublas
                     ? "install the cuBLAS that it needs"
                     : fmt::format("install {} again", library.title));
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
      if (has_card() && result.works()) {
        if (cudnn_mismatch(result.version, card_).empty() &&
            result.cudnn_cuda <= newest_cuda(card_))
          lone_cudnn_ = {install.path, result.cudnn_cuda};
        result.set_fault(Fault::other, "it needs a cuBLAS that works");
      }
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
  bool is_named_;  // whether the card was chosen by its number
  Card card_;
  std::vector<std::size_t> to_install_;  // indices of checks
  std::optional<Install> lone_cudnn_;    // one that lacks only a cuBLAS, of this major version
  std::vector<std::filesystem::path> folders_;
  Survey survey_;
};

}  // namespace

std::optional<int> named_card(const std::string& device) {
  if (is_one_of(device, {"auto", "cpu", "cuda", "reference"})) return std::nullopt;
  const int ordinal =
      device.starts_with("cuda:") ? parse_number<int>(device.substr(5)).value_or(-1) : -1;
  if (ordinal < 0)
    fail_option("device", "there is no device '{}'; use auto, cpu, cuda, cuda:N or reference",
                printable(device));
  return ordinal;
}

Survey survey(const DeviceOptions& options, bool thorough) {
  return Surveyor(options, thorough).run();
}

}  // namespace convlet::cuda
