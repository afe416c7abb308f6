#pragma once

// The words that tensors' names are made of, in transformers, GGUF, MLX, DeepSeek's own code, diffusers and
// ComfyUI. Most families spell a thing in one of a few ways, so these tables serve them all.

#include "core/model/tensor_role.h"

#include <span>
#include <string_view>

namespace quantloupe {

/// Whether `word` is in a word list: words separated by spaces. At the start or the end of a listed word, a
/// star stands for any text.
bool isListed(std::string_view word, std::string_view list);

/// What the last word of a module's name says that its matrix is.
struct LeafSpelling {
    /// A tensor counts as outside the layers if its name has no digit.
    enum class Where : std::uint8_t { Anywhere, InAttention, OutsideLayers };

    std::string_view words; ///< A word list, in lower case.
    TensorKind kind = TensorKind::Linear;
    Projection projection = Projection::None;
    Where where = Where::Anywhere;
};

/// The first row that fits wins. Rows that give a projection list their words as withoutAffixes() leaves
/// them.
std::span<const LeafSpelling> leafSpellings();
/// "q" for "to_q", "attn_q", "q_proj" and "q_lin".
std::string_view withoutAffixes(std::string_view word);
/// "qkv", "gate_up": for the rows of a map. Empty for Projection::None.
std::string_view projectionLabel(Projection projection);

/// The branch that a module on the way to a tensor starts. Nothing for a word that we do not know, and
/// Branch::None for one that only wraps its children.
std::optional<Branch> branchOfWord(std::string_view word);

/// Word lists: see isListed().
namespace words {
inline constexpr std::string_view layerLists = "layers layer h block blocks blk";
/// Diffusers nest these within a layer.
inline constexpr std::string_view blockLists = "*blocks *layers attentions resnets";
inline constexpr std::string_view expertLists = "*experts expert";
inline constexpr std::string_view tokenEmbeddings =
    "embed_tokens wte tok_embeddings word_embeddings embed_in tokens_embed";
inline constexpr std::string_view otherLookupTables =
    "wpe shared relative_attention_bias position_embeddings token_type_embeddings positions_embed";
/// Heads whose last word alone would not tell.
inline constexpr std::string_view headPaths = "*shared_head.head *lm_head.decoder *predictions.decoder";
inline constexpr std::string_view towers =
    "*vision* *visual* *audio* *image_* *projector* *mm_proj* *vpm *vit";
inline constexpr std::string_view predictionLayers = "*mtp* *nextn* eh_proj";
inline constexpr std::string_view computedBuffers =
    "inv_freq original_inv_freq cos_cached sin_cached rope_freqs freqs freqs_cis rope_factors_long "
    "rope_factors_short position_ids token_type_ids masked_bias causal_mask attn_mask "
    "relative_position_index "
    "relative_coords_table _float_tensor";
/// What libraries put in front of a whole model's names.
inline constexpr std::string_view modelPrefixes =
    "model transformer diffusion_model language_model text_model base_model module state_dict unet backbone "
    "bert roberta distilbert gpt_neox";
/// What torch.compile, FSDP and PEFT put around a module at any depth.
inline constexpr std::string_view wrappers =
    "_orig_mod _fsdp_wrapped_module _checkpoint_wrapped_module base_layer";
} // namespace words

/// How transformers spells a word that others spell otherwise. `before` is the word in front of it.
std::string_view usualSpelling(std::string_view word, std::string_view before);

/// Layers that are loaded or stored as one matrix.
struct Fusion {
    std::string_view whole;
    std::string_view members; ///< In the order of their rows, separated by spaces.
    bool isMadeByRuntimes;    ///< vLLM makes it on loading. Otherwise only some files hold it.
};

std::span<const Fusion> fusions();

} // namespace quantloupe
