// For a program, never for the library: these change or ask about the whole process.
#pragma once

namespace convlet {

/// Makes text and failures reach the user alike on every system.
void prepare_process();

/// The columns of standard error, or 0 if it is not a terminal that can redraw a line.
int terminal_width();

}  // namespace convlet
