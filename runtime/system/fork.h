// A forked child has all of its parent's memory, but only the thread that called fork().
#pragma once

#include <mutex>

namespace convlet {

/// How many forks led to this process. Threads that were started at another count do not exist in
/// it.
int fork_count();

/// For state that all threads share. fork() waits for it, so a child never inherits it locked.
/// There is only one, so hold it briefly, and take no other lock meanwhile.
std::mutex& fork_safe_mutex();

}  // namespace convlet
