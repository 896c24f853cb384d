// A part of a library that shows that it was loaded, by ending the process.
#include <cstdlib>

namespace {

[[gnu::constructor]] void abort_when_loaded() { std::abort(); }

}  // namespace
