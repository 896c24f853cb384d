#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <new>
#include <string_view>
#include <thread>

#include "cli/command.h"
#include "cli/interrupt.h"
#include "cli/mpi_group.h"
#include "cli/output.h"
#include "convlet/doctor.h"
#include "convlet/error.h"
#include "runtime/cuda/cuda_device.h"
#include "runtime/system/escape.h"
#include "runtime/system/terminal.h"

// NOLINTNEXTLINE(bugprone-exception-escape): from a branch of the JSON library that never runs
int main(int argc, char** argv) {
  using namespace convlet::cli;
  convlet::prepare_process();
  convlet::set_option_spelling(spell_as_flag);

  const auto report = [&](const char* message, int status) {
    // Most errors occur in every rank. The others wait, so that rank 0 can report it and end them.
    if (rank() > 0) std::this_thread::sleep_for(std::chrono::seconds(5));
    const std::string where = rank() > 0 ? "rank " + std::to_string(rank()) + ": " : "";
    print_message("error: " + where + message);
    for (int i = 1; i < argc && !has_printed_result(); ++i)
      if (std::string_view(argv[i]) == "--json") {
        convlet::write_text(
            stdout, convlet::escape_controls(
                        convlet::json_text(convlet::Record({{"error", where + message}})) + "\n"));
        break;
      }
    convlet::cuda::close_devices();
    leave_processes(status);
    return status;
  };
  try {
    if (argc > 1 && std::string_view(argv[1]) == "--probe") {
      print_result(convlet::probe({argv + 2, argv + argc}));
      std::_Exit(0);  // skips the GPU libraries' clean-up, which can hang
    }
    const std::vector<std::string> arguments =
        convlet::with_wildcards_expanded({argv + 1, argv + argc});
    if (!arguments.empty() && arguments[0] == "import")
      run_importer({arguments.begin() + 1, arguments.end()});
    join_processes();
    parse_and_run(arguments, [](Command program) {
      declare_train(program);
      declare_predict(program);
      declare_evaluate(program);
      declare_calibrate(program);
      declare_heatmap(program);
      declare_audit(program);
      declare_explain(program);
      declare_data(program);
      declare_export(program);
      declare_import(program);
      declare_bench(program);
      declare_show(program);
      declare_gradcheck(program);
      declare_doctor(program);
    });
    convlet::cuda::close_devices();
    leave_processes(0);
    return interrupt_status();
  } catch (const UsageError& error) {
    return report(error.what(), 2);
  } catch (const std::bad_alloc&) {
    return report("out of memory; use a smaller --batch-size, model or data set", 1);
  } catch (const std::exception& error) {
    return report(error.what(), 1);
  }
}
