// The operating system's calls under File. Each that can fail says why in `error`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <system_error>

namespace convlet::os {

using Handle = std::intptr_t;
constexpr Handle no_file = -1;

Handle open_to_read(const std::filesystem::path& path, std::error_code& error);
Handle open_to_write(const std::filesystem::path& path, std::error_code& error);
/// Opens a file for appending.
Handle open_to_extend(const std::filesystem::path& path, std::error_code& error);
/// A new file that is gone once it is closed, however the process ends.
Handle open_scratch(const std::filesystem::path& path, std::error_code& error);
void close(Handle file);
/// It takes a handle, since by name Windows reports a stale size for a file that is being written.
std::size_t size(Handle file, std::error_code& error);

/// These may move fewer bytes than they are given, and return how many.
std::size_t read(Handle file, std::size_t offset, std::span<std::byte> to, std::error_code& error);
std::size_t write(Handle file, std::size_t offset, std::string_view bytes, std::error_code& error);

/// Renames an open file over `target`, so that not even a power cut leaves half of either.
std::error_code sync_and_rename(Handle file, const std::filesystem::path& path,
                                const std::filesystem::path& target);

/// Whether another program holds the file so that it cannot be replaced, as Excel does.
bool is_locked(const std::filesystem::path& path);

/// Locks a file name, which need not exist, until the handle is closed or the process ends. Returns
/// no_file if another handle has the lock, which also sets `taken`, or if the file system has no
/// locks.
Handle reserve(const std::filesystem::path& path, bool& taken);

/// Whether the file exists and is write-protected. Its mode counts even for root.
bool is_read_only(const std::filesystem::path& path);

bool is_terminal(Handle file);

/// A pipe, a device such as /dev/null or NUL, or a name for an open descriptor, such as
/// /dev/stdout.
bool is_stream(const std::filesystem::path& path);

std::string host_name();
int process_id();
bool has_ended(int process);

}  // namespace convlet::os
