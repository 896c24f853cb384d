#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <new>
#include <string_view>

#include "cli/command.h"
#include "cli/interrupt.h"
#include "cli/output.h"
#include "cli/progress_bar.h"
#include "convlet/doctor.h"

int main(int argc, char** argv) {
  using namespace convlet::cli;
  std::signal(SIGXFSZ, SIG_IGN);  // a file past the size limit is then an error like any other

  const auto report = [&](const char* message, int status) {
    clear_progress();
    std::fprintf(stderr, "error: %s\n", message);
    for (int i = 1; i < argc && !has_printed_result(); ++i)
      if (std::string_view(argv[i]) == "--json") {
        std::fputs(to_text({{"error", message}}).c_str(), stdout);
        break;
      }
    return status;
  };
  try {
    if (argc > 1 && std::string_view(argv[1]) == "--probe") {
      print_result(convlet::probe({argv + 2, argv + argc}));
      std::_Exit(0);  // a library's own clean-up is one more thing that can hang
    }
    parse_and_run(argc, argv, [](Command program) {
      declare_train(program);
      declare_predict(program);
      declare_evaluate(program);
      declare_calibrate(program);
      declare_explain(program);
      declare_data(program);
      declare_export(program);
      declare_bench(program);
      declare_show(program);
      declare_gradcheck(program);
      declare_doctor(program);
    });
    return interrupt_status();
  } catch (const UsageError& error) {
    return report(error.what(), 2);
  } catch (const std::bad_alloc&) {
    return report("out of memory; use a smaller --batch-size, model or data set", 1);
  } catch (const std::exception& error) {
    return report(error.what(), 1);
  }
}
