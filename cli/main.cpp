#include <csignal>
#include <cstdio>
#include <exception>
#include <new>
#include <string_view>

#include "cli/command.h"
#include "cli/output.h"

int main(int argc, char** argv) {
  using namespace convlet::cli;
  std::signal(SIGXFSZ, SIG_IGN);  // a file past the size limit is then an error like any other

  const auto report = [&](const char* message, int status) {
    std::fprintf(stderr, "error: %s\n", message);
    for (int i = 1; i < argc; ++i)
      if (std::string_view(argv[i]) == "--json") {
        std::fputs(to_text({{"error", message}}).c_str(), stdout);
        break;
      }
    return status;
  };
  try {
    parse_and_run(argc, argv, [](Command program) {
      declare_train(program);
      declare_predict(program);
      declare_evaluate(program);
      declare_explain(program);
    });
    return 0;
  } catch (const UsageError& error) {
    return report(error.what(), 2);
  } catch (const std::bad_alloc&) {
    return report("out of memory; use a smaller --batch-size, model or data set", 1);
  } catch (const std::exception& error) {
    return report(error.what(), 1);
  }
}
