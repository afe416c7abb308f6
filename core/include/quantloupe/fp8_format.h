#pragma once

#include <quantloupe/dtype.h>

#include <cstdint>
#include <functional>
#include <iosfwd>
#include <string>
#include <string_view>

namespace quantloupe {

/// One of the two 8-bit floats of the Open Compute Project.
class Fp8Format {
public:
    enum Kind : std::uint8_t { E4M3, E5M2 };

    // NOLINTNEXTLINE(google-explicit-constructor): so that Fp8Format::E4M3 is a format.
    constexpr Fp8Format(Kind kind = E4M3) : m_kind(kind) {}

    constexpr Kind kind() const { return m_kind; }
    constexpr int exponentBits() const { return m_kind == E4M3 ? 4 : 5; }
    constexpr int mantissaBits() const { return 7 - exponentBits(); }
    constexpr int exponentBias() const { return (1 << (exponentBits() - 1)) - 1; }
    constexpr float maxValue() const { return m_kind == E4M3 ? 448.0F : 57344.0F; }
    constexpr float minPositiveNormal() const { return 1.0F / static_cast<float>(1 << (exponentBias() - 1)); }
    constexpr DType dtype() const { return m_kind == E4M3 ? DType::F8E4M3 : DType::F8E5M2; }
    constexpr std::string_view name() const { return m_kind == E4M3 ? "e4m3" : "e5m2"; }

    /// The nearest code, ties to even. Larger values, infinity too, become ±maxValue; NaN becomes 0x7F.
    std::uint8_t encode(float value) const;
    float decode(std::uint8_t code) const;

    /// The name as a JSON string, quotes included.
    std::string toJson() const;
    /// Both ignore letter case, and throw Error for anything that is not one of the two formats.
    static Fp8Format fromJson(std::string_view json);
    static Fp8Format fromName(std::string_view name);

    friend constexpr auto operator<=>(const Fp8Format&, const Fp8Format&) = default;

private:
    Kind m_kind;
};

std::ostream& operator<<(std::ostream& stream, Fp8Format format);

} // namespace quantloupe

template <>
struct std::hash<quantloupe::Fp8Format> {
    std::size_t operator()(quantloupe::Fp8Format format) const noexcept { return format.kind(); }
};
