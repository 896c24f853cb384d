// Only programs call these, never the library, since they concern the whole process.
#pragma once

#include <cstdio>
#include <string>
#include <string_view>
#include <vector>

namespace convlet {

/// Sets up the standard streams and signals to behave alike on every system. If standard error is
/// closed, messages are dropped.
void prepare_process();

/// The arguments as a POSIX shell would have passed them. Windows's shells leave `*` and `?` for
/// the program to expand.
std::vector<std::string> with_wildcards_expanded(std::vector<std::string> arguments);

/// Writes UTF-8 text to stdout or stderr, and flushes it. False, with errno set, if that fails.
bool write_text(std::FILE* stream, std::string_view text);

bool output_is_terminal();

/// For when the reader of standard output has left, as `head` does: ends as any filter would then.
[[noreturn]] void end_on_broken_pipe();

/// The columns of standard error, or 0 if it is not a terminal that can redraw a line.
int terminal_width();

}  // namespace convlet
