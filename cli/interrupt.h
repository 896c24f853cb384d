#pragma once

namespace convlet::cli {

/// From now on Ctrl-C and SIGTERM only ask the program to stop. A second Ctrl-C ends it at once.
void catch_interrupts();
bool stop_requested();

/// For when the request has been acted on: the program then exits as the signal would have made it.
void note_stopped();
int interrupt_status();

}  // namespace convlet::cli
