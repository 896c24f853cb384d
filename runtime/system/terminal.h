// For a program, never for the library: these change or ask about the whole process.
#pragma once

namespace convlet {

/// Makes text and failures reach the user alike on every system. Afterwards a standard error that
/// is closed loses its text, and does no other harm.
void prepare_process();

bool output_is_terminal();

/// For when the reader of standard output has left, as `head` does: ends as any filter would then.
[[noreturn]] void end_on_broken_pipe();

/// The columns of standard error, or 0 if it is not a terminal that can redraw a line.
int terminal_width();

}  // namespace convlet
