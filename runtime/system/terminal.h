// Only programs call these, never the library, since they concern the whole process.
#pragma once

namespace convlet {

/// Sets up the standard streams and signals to behave alike on every system. If standard error is
/// closed, messages are dropped.
void prepare_process();

bool output_is_terminal();

/// For when the reader of standard output has left, as `head` does: ends as any filter would then.
[[noreturn]] void end_on_broken_pipe();

/// The columns of standard error, or 0 if it is not a terminal that can redraw a line.
int terminal_width();

}  // namespace convlet
