#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace quantloupe {

/// Each has a row in finding_code.cpp, in this order, and an entry in docs/findings.md.
enum class FindingCode : std::uint32_t { // NOLINT(performance-enum-size): savedFindingCode() adds values.
    // Files
    MissingFile,
    TruncatedFile,
    LfsPointer,
    DamagedFile,
    UnfinishedDownload,
    StaleIndex,
    ShardsDisagree,
    HashMismatch,
    HashesUnverified,
    NothingChecked,
    UnindexedShards,
    StrayWeights,
    TrailingBytes,
    MissingComponent,
    SeveralModels,
    Pipeline,
    LoneShard,

    // Structure
    MissingScale,
    OrphanScale,
    ScaleShape,
    ScaleType,
    CodesShape,
    ZeroPointShape,
    GroupIndex,
    MissingPart,
    QuantState,
    WeightFormat,
    MissingConfig,
    UndeclaredLayout,
    UnknownLayout,
    ConfigNotApplied,
    GptqVersionAssumed,
    GptqWrongVersion,
    MissingActivationScale,
    MissingCacheScale,
    BadActivationScale,
    UndeclaredStorage,
    UnusedIgnore,
    NotIgnored,
    IgnoredButQuantized,
    UnlistedModule,
    MissingTensor,
    EmptyTensor,
    TensorShape,
    MissingHead,
    TiedHeadQuantized,
    MissingLayers,
    MissingExperts,
    MissingMtp,
    RepeatedSegment,
    WrappedNames,
    PartlyQuantized,
    FusedScalesDiffer,

    // Values
    BrokenTokenizer,
    StopToken,
    ReadFailed,
    NanCode,
    NonfiniteScale,
    NonfiniteWeight,
    ZeroScale,
    NegativeScale,
    ReciprocalScale,
    UnscaledUpcast,
    RoundedScale,
    ZeroWeight,
    AbsurdValues,
    NonfiniteInput,

    // Importance
    ImportanceUncovered,
    ImportanceUnreached,

    // Pairing
    NothingPaired,
    LostTensor,
    NewTensor,
    UnneededTensor,
    NotCompared,
    PaddedVocabulary,
    LostFile,
    TokenizerChanged,
    ChatTemplateChanged,
    ConfigChanged,

    // Causes of error
    NonfiniteDecoded,
    ConstantGain,
    InvertedScales,
    TileGains,
    WrongScales,
    ZeroPointOffByOne,
    SwappedNibbles,
    Transposed,
    RowOrder,
    OtherShape,
    DamagedTiles,
    OtherWeights,
    UnexplainedError,
    Requantized,
    UnscaledLoss,
    MovedWeights,
    UnbalancedNorm,
    ShiftedNorm,
    GemmaNormFold,

    // Plans
    LayersAlike,
    PlanNearBest,

    // Gates and outputs
    BelowMinSqnr,
    MissingParts,
    DoesNotFit,
    ExpertsKept,
    LoaderLimit,
    NotInPlan,
    FusedTogether,
    MostlyZeroed,
    PartOfModel,
    SchemeTakenAs,
    NoSpace,
    StartedAfresh,
    FolderLeftOut,
    FilesLeftOut,
    FilesKept,
    NonfiniteActivation,
    HighKl,
    SimulatedOnly,
    ClippedActivations,
    NotSimulated,
    BackendDisagrees,
    GpuFailed,
    GpuUnusable,
    NoGpu,

    // What explains a compared tensor's error where no finding does
    None,
    Identical,
    Noise,
};

struct FindingKind {
    FindingCode code;
    std::string_view spelling; ///< "nan-code". It never changes.
    std::string_view title;    ///< "NaN codes"
    std::string_view remedy;   ///< A sentence or two.
};

/// The codes that findings have.
std::span<const FindingKind> findingKinds();
/// For a code that this release does not know, the title is its spelling and there is no remedy.
FindingKind kindOf(FindingCode code);
inline std::string_view spellingOf(FindingCode code)
{
    return kindOf(code).spelling;
}

inline bool isAnyOf(FindingCode code, std::initializer_list<FindingCode> codes)
{
    return std::ranges::find(codes, code) != codes.end();
}

/// Nothing unless one of findingKinds() is spelled so.
std::optional<FindingCode> parseFindingCode(std::string_view spelling);
/// For a saved report, which a later release may have written. An unknown spelling gets a value of its own.
FindingCode savedFindingCode(std::string_view spelling);

} // namespace quantloupe
