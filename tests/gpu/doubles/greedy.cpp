// A part of cuDNN for Windows that needs zlibwapi.dll, and then more memory than the paging file
// has.
#include <windows.h>

extern "C" int gpu_double_part();

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" BOOL WINAPI DllMain(HINSTANCE /*library*/, DWORD reason, void* /*reserved*/) {
  constexpr DWORD commitment_limit = 0xC000012D;  // which the loader reports as error 1455
  if (reason == DLL_PROCESS_ATTACH)
    RaiseException(commitment_limit + gpu_double_part(), 0, 0, nullptr);
  return TRUE;
}
