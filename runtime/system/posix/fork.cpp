#include "runtime/system/fork.h"

#include <pthread.h>

namespace convlet {
namespace {

int forks = 0;  // written only by a new child, which has one thread
std::mutex mutex_held_over_fork;

[[maybe_unused]] const int fork_handlers =
    pthread_atfork([] { mutex_held_over_fork.lock(); }, [] { mutex_held_over_fork.unlock(); },
                   [] {
                     ++forks;
                     mutex_held_over_fork.unlock();
                   });

}  // namespace

int fork_count() { return forks; }
std::mutex& fork_safe_mutex() { return mutex_held_over_fork; }

}  // namespace convlet
