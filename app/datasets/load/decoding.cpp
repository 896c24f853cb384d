#include "app/datasets/load/decoding.h"

#include <algorithm>

#include "runtime/cpu/thread_pool.h"
#include "runtime/system/fail.h"
#include "runtime/system/machine.h"

namespace convlet {

void decode_each(std::span<const std::string> files, const DatasetOptions& options,
                 const DecodeRequest& request,
                 const std::function<void(const std::string& file, Picture&)>& work,
                 const std::function<bool(std::size_t, DecodeAttempt&)>& visit) {
  const auto attempt = [&](const std::string& file, std::size_t room) -> DecodeAttempt {
    try {
      DecodeRequest share = request;
      share.room = room;
      Decoded decoded = decode_image(file, share);
      work(file, decoded.picture);
      decoded.picture.pixels.shrink_to_fit();
      return {std::move(decoded), {}};
    } catch (const Error& error) {
      return {{}, error};
    } catch (const std::bad_alloc&) {
      return {{},
              error_from(ErrorKind::memory,
                         "{} is too large for the memory there is; make it smaller", file)};
    } catch (const std::exception& error) {
      return {{}, error_from(ErrorKind::input, "{}: {}", file, error.what())};
    }
  };
  const auto lacks_room = [](const DecodeAttempt& tried) {
    return tried.fault && tried.fault->kind() == ErrorKind::memory;
  };

  // The threads share a third of the budget, since each thread's allocator retains freed memory.
  constexpr std::size_t least_share = 4 << 20;
  auto threads =
      std::min<std::size_t>({files.size(), request.room / 3 / least_share,
                             static_cast<std::size_t>(threads_or_cores(options.threads))});
  for (std::size_t first = 0; first < files.size(); threads /= 2) {
    threads = std::max<std::size_t>(threads, 1);
    cpu::ThreadPool pool(static_cast<int>(threads));
    const std::size_t share = threads == 1 ? request.room : request.room / 3 / threads;
    // If the final shape is known, the results are small, so each thread may decode several per
    // round.
    const ImageShape shape = request.destined.value_or(ImageShape{});
    const std::size_t waiting = sizeof(float) * image_type(shape).size();
    const std::size_t each =
        threads == 1 || waiting == 0 ? 1 : std::clamp<std::size_t>(share / 4 / waiting, 1, 16);
    for (bool fitted = true; fitted && first < files.size();) {
      std::vector<DecodeAttempt> round(std::min(threads * each, files.size() - first));
      pool.for_each(static_cast<int>(round.size()),
                    [&](int i, int /*thread*/) { round[i] = attempt(files[first + i], share); });
      for (DecodeAttempt& tried : round) {
        stop_if_asked(options.should_stop);
        fitted = !lacks_room(tried);
        if (!fitted && threads == 1 && tried.fault) throw Error(*tried.fault);
        if (!fitted) break;  // retry from this file with fewer threads
        if (!visit(first++, tried)) return;
      }
    }
  }
}

}  // namespace convlet
