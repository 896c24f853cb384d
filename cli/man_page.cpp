#include <fmt/core.h>

#include "cli/manual.h"

namespace convlet::cli {
namespace {

constexpr const char* man_page_end = R"(.SH ENVIRONMENT
.TP
.B CONVLET_CUDA_PATH
The only places to look for cuBLAS and cuDNN.
.TP
.B CONVLET_CUDA_DISABLE
cudnn, cublas or driver: disables that GPU backend and the faster ones before it.
.TP
.B HF_ENDPOINT, HF_TOKEN, HF_HUB_OFFLINE
Where pretrained weights come from, the token for that server, and 1 to use only the cache.
.TP
.B XDG_CACHE_HOME
Where downloads and the results of probes are kept.
.SH EXIT STATUS
0 when done, 1 on failure, 2 for wrong usage and 130 after Ctrl-C.
.SH SEE ALSO
The full manual starts at README.md, in the archive or in /usr/share/doc/convlet.
)";

std::string roff(const std::string& text) {
  std::string escaped = text.starts_with('.') || text.starts_with('\'') ? "\\&" : "";
  for (const char c : text) escaped += c == '-' ? "\\-" : c == '\\' ? "\\e" : std::string(1, c);
  return escaped;
}

std::string flag_list(const Help& help) {
  std::string text;
  for (const Flag& flag : help.flags)
    text +=
        fmt::format(".TP\n\\fB{}\\fR{}\n{}\n", roff(flag.names),
                    flag.value.empty() ? "" : " \\fI" + roff(flag.value) + "\\fR", roff(flag.help));
  return text;
}

}  // namespace

std::string man_page(const Help& program) {
  std::string page = fmt::format(
      ".TH CONVLET 1 \"\" \"convlet {}\"\n.SH NAME\nconvlet \\- {}\n"
      ".SH SYNOPSIS\n.B convlet\n.I COMMAND\n[\\fIFLAGS\\fR]\n.SH DESCRIPTION\n{}\n{}.SH "
      "COMMANDS\n",
      CONVLET_VERSION, roff(program.summary), roff(program.footer), flag_list(program));
  for (const Help& command : program.commands)
    page += fmt::format(".SS convlet {}\n{}.\n.PP\n{}\n{}", command.name, roff(command.summary),
                        roff(command.footer), flag_list(command));
  return page + man_page_end;
}

}  // namespace convlet::cli
