#pragma once

#include <optional>
#include <string_view>

namespace quantloupe {

/// Element types. New ones are added at the end.
enum class DType {
    Bool,
    U8,
    I8,
    U16,
    I16,
    U32,
    I32,
    U64,
    I64,
    F16,
    BF16,
    F32,
    F64,
    C64,
    F8E4M3,
    F8E5M2,
    F8E4M3Fnuz,
    F8E5M2Fnuz,
    F8E8M0,
    F6E2M3,
    F6E3M2,
    F4,
    I4,
    U4,
};

/// The name that safetensors gives the type, such as "F8_E4M3".
std::string_view dtypeName(DType dtype);
std::optional<DType> dtypeFromName(std::string_view name);
int dtypeBits(DType dtype);

} // namespace quantloupe
