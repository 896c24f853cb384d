// A card's primary context, which cuBLAS, cuDNN and any other user of CUDA in the process share.
#pragma once

#include <memory>
#include <mutex>
#include <utility>

#include "runtime/cuda/api.h"
#include "runtime/cuda/card.h"

namespace convlet::cuda {

int count_cards(const Driver& driver);

class Context {
 public:
  Context(const Driver& driver, int ordinal);

  /// Gives one thread the card for a while, and makes the context current in it. Afterwards the
  /// thread has its former context again, since PyTorch takes the current one for its device.
  class Lock {
   public:
    explicit Lock(Context& context);
    ~Lock();
    Lock(const Lock&) = delete;
    Lock& operator=(const Lock&) = delete;

   private:
    Context& context_;
    Handle former_ = nullptr;
  };

  const Driver driver;
  const Card card;

 private:
  Handle handle_ = nullptr;
  std::recursive_mutex mutex_;
  int depth_ = 0;  // of nested locks
};

/// Like std::make_shared, but the constructor and the destructor run under the context's lock.
template <class T, class... Arguments>
std::shared_ptr<T> make_in(const std::shared_ptr<Context>& context, Arguments&&... arguments) {
  const Context::Lock lock(*context);
  return {new T(std::forward<Arguments>(arguments)...), [context](T* made) {
            const Context::Lock later(*context);
            delete made;
          }};
}

}  // namespace convlet::cuda
