#pragma once

namespace convlet::cli {

/// From now on Ctrl-C and SIGTERM only ask the program to stop. A second Ctrl-C ends it at once.
void catch_interrupts();
bool stop_requested();

/// Call this after stopping on request. The exit status is then 128 + the signal's number.
void note_stopped();
int interrupt_status();

}  // namespace convlet::cli
