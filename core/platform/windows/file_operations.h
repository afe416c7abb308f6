#pragma once

// The functions of std::filesystem that quantloupe uses. MinGW's stop at 260 characters, keep whole seconds
// only, and see no links, so that its remove_all() would empty the folder behind one.
//
// A junction counts as a link.

#include "core/platform/windows/path.h"

namespace quantloupe::fs {

using std::filesystem::file_status;
using std::filesystem::file_time_type;
using std::filesystem::file_type;
using std::filesystem::filesystem_error;
using std::filesystem::perms;
using std::filesystem::space_info;

// NOLINTBEGIN(readability-identifier-naming): the names are the standard's.
file_status status(const path& name, std::error_code& error);
file_status symlink_status(const path& name, std::error_code& error);
std::uintmax_t file_size(const path& file, std::error_code& error);
bool equivalent(const path& a, const path& b, std::error_code& error);
file_time_type last_write_time(const path& file, std::error_code& error);
void last_write_time(const path& file, file_time_type time, std::error_code& error);
space_info space(const path& folder, std::error_code& error);

path absolute(const path& name, std::error_code& error);
path canonical(const path& name, std::error_code& error);
path weakly_canonical(const path& name, std::error_code& error);
path read_symlink(const path& link, std::error_code& error);
/// TMPDIR if it is set, as on other systems, and else the user's temporary folder.
path temp_directory_path(std::error_code& error);

bool create_directory(const path& folder, std::error_code& error);
bool create_directories(const path& folder, std::error_code& error);
/// As on other systems, these go ahead for a file that is read-only. They wait a little for one that another
/// program holds, since virus scanners and indexers open each new file.
void rename(const path& from, const path& to, std::error_code& error);
bool remove(const path& name, std::error_code& error);
void remove_all(const path& name, std::error_code& error);

inline bool exists(file_status found)
{
    return std::filesystem::exists(found);
}

inline bool is_directory(file_status found)
{
    return found.type() == file_type::directory;
}

inline bool is_regular_file(file_status found)
{
    return found.type() == file_type::regular;
}

bool exists(const path& name, std::error_code& error);
bool is_directory(const path& name, std::error_code& error);
bool is_regular_file(const path& name, std::error_code& error);
bool is_symlink(const path& name, std::error_code& error);

// These throw a filesystem_error.

bool exists(const path& name);
bool is_symlink(const path& name);
space_info space(const path& folder);
path absolute(const path& name);
path weakly_canonical(const path& name);
bool create_directory(const path& folder);
bool create_directories(const path& folder);
void rename(const path& from, const path& to);
bool remove(const path& name);
void remove_all(const path& name);
// NOLINTEND(readability-identifier-naming)

} // namespace quantloupe::fs
