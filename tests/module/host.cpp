// Usage: host MODULE [ARGUMENT...]
#include <dlfcn.h>

#include <cstdio>

int main(int argc, char** argv) {
  void* module = argc > 1 ? dlopen(argv[1], RTLD_NOW | RTLD_LOCAL) : nullptr;
  void* entry = module != nullptr ? dlsym(module, "module_main") : nullptr;
  if (entry != nullptr) return reinterpret_cast<int (*)(int, char**)>(entry)(argc, argv);
  std::puts(argc > 1 ? dlerror() : "name a module");
  return 1;
}
