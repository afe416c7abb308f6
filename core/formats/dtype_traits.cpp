#include "core/formats/dtype_traits.h"

#include "core/base/assertion.h"
#include "core/formats/number_format.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace quantloupe {
namespace {

static_assert(std::endian::native == std::endian::little, "Checkpoints are little-endian.");

using Widen = void (*)(const std::byte* in, std::size_t count, float* out);

template <typename Stored, typename Decode>
void widenEach(const std::byte* in, std::size_t count, float* out, Decode decode)
{
    for (std::size_t i = 0; i < count; ++i) {
        Stored value;
        std::memcpy(&value, in + (i * sizeof value), sizeof value);
        out[i] = decode(value);
    }
}

template <typename Stored>
void widenNumber(const std::byte* in, std::size_t count, float* out)
{
    widenEach<Stored>(in, count, out, [](Stored value) { return static_cast<float>(value); });
}

template <typename Stored, auto Decode>
void widenCode(const std::byte* in, std::size_t count, float* out)
{
    widenEach<Stored>(in, count, out, Decode);
}

template <DType Type>
void widenFp8(const std::byte* in, std::size_t count, float* out)
{
    const FloatSpec spec = fp8Spec(Type).value_or(FloatSpec{});
    widenEach<std::uint8_t>(in, count, out, [spec](std::uint8_t code) { return decodeFloat(spec, code); });
}

struct DTypeRow {
    DType dtype;
    std::string_view name;
    int bits;
    bool floating;
    Widen widen;
};

constexpr auto dtypeRows = std::to_array<DTypeRow>({
    {DType::Bool, "BOOL", 8, false, widenNumber<std::uint8_t>},
    {DType::U8, "U8", 8, false, widenNumber<std::uint8_t>},
    {DType::I8, "I8", 8, false, widenNumber<std::int8_t>},
    {DType::U16, "U16", 16, false, widenNumber<std::uint16_t>},
    {DType::I16, "I16", 16, false, widenNumber<std::int16_t>},
    {DType::U32, "U32", 32, false, widenNumber<std::uint32_t>},
    {DType::I32, "I32", 32, false, widenNumber<std::int32_t>},
    {DType::U64, "U64", 64, false, widenNumber<std::uint64_t>},
    {DType::I64, "I64", 64, false, widenNumber<std::int64_t>},
    {DType::F16, "F16", 16, true, widenCode<std::uint16_t, decodeF16>},
    {DType::BF16, "BF16", 16, true, widenCode<std::uint16_t, decodeBf16>},
    {DType::F32, "F32", 32, true, widenNumber<float>},
    {DType::F64, "F64", 64, true, widenNumber<double>},
    {DType::C64, "C64", 64, false, nullptr},
    {DType::F8E4M3, "F8_E4M3", 8, true, widenFp8<DType::F8E4M3>},
    {DType::F8E5M2, "F8_E5M2", 8, true, widenFp8<DType::F8E5M2>},
    {DType::F8E4M3Fnuz, "F8_E4M3FNUZ", 8, true, widenFp8<DType::F8E4M3Fnuz>},
    {DType::F8E5M2Fnuz, "F8_E5M2FNUZ", 8, true, widenFp8<DType::F8E5M2Fnuz>},
    {DType::F8E8M0, "F8_E8M0", 8, true, widenCode<std::uint8_t, decodeE8M0>},
    {DType::F6E2M3, "F6_E2M3", 6, true, nullptr},
    {DType::F6E3M2, "F6_E3M2", 6, true, nullptr},
    {DType::F4, "F4", 4, true, nullptr},
    {DType::I4, "I4", 4, false, nullptr},
    {DType::U4, "U4", 4, false, nullptr},
});

static_assert(std::ranges::is_sorted(dtypeRows, {}, &DTypeRow::dtype) &&
                  static_cast<std::size_t>(dtypeRows.back().dtype) + 1 == dtypeRows.size(),
              "The table is indexed by DType.");

const DTypeRow& rowOf(DType dtype)
{
    return dtypeRows.at(static_cast<std::size_t>(dtype));
}

} // namespace

std::string_view dtypeName(DType dtype)
{
    return rowOf(dtype).name;
}

std::optional<DType> dtypeFromName(std::string_view name)
{
    const auto* row = std::ranges::find(dtypeRows, name, &DTypeRow::name);
    return row == dtypeRows.end() ? std::nullopt : std::optional(row->dtype);
}

int dtypeBits(DType dtype)
{
    return rowOf(dtype).bits;
}

bool isFloat(DType dtype)
{
    return rowOf(dtype).floating;
}

bool canWiden(DType dtype)
{
    return rowOf(dtype).widen != nullptr;
}

bool isComputeType(DType dtype)
{
    return dtype == DType::BF16 || dtype == DType::F16 || dtype == DType::F32;
}

void widenScalar(DType from, const std::byte* in, std::size_t count, float* out)
{
    QUANTLOUPE_ASSERT(canWiden(from));
    rowOf(from).widen(in, count, out);
}

void narrowScalar(const float* in, std::size_t count, DType to, std::byte* out)
{
    QUANTLOUPE_ASSERT(isComputeType(to));
    if (to == DType::F32) {
        std::ranges::copy(std::as_bytes(std::span(in, count)), out);
        return;
    }
    for (std::size_t i = 0; i < count; ++i) {
        const std::uint16_t code = to == DType::BF16 ? encodeBf16(in[i]) : encodeF16(in[i]);
        std::memcpy(out + (i * sizeof code), &code, sizeof code);
    }
}

} // namespace quantloupe
