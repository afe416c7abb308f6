#include "core/hub/hub_tree.h"

#include "core/base/file_tree.h"
#include "core/base/json.h"
#include "core/base/read_scope.h"
#include "core/base/text.h"
#include "core/hub/hub_listing.h"
#include "core/hub/remote_file.h"

#include <nlohmann/json.hpp>

namespace quantloupe {
namespace {

struct PinnedRepository {
    std::string repository;
    std::string commit;

    std::string root() const { return fmt::format("hf://{}@{}", repository, commit); }
};

class HubTree final : public FileTree {
public:
    HubTree(std::shared_ptr<const HubClient> client, PinnedRepository pinned, HubListing listing)
        : m_client(std::move(client)), m_pinned(std::move(pinned)), m_root(m_pinned.root()),
          m_listing(std::move(listing))
    {
    }

    const HubSettings& settings() const { return m_client->settings(); }

    EntryKind kindOf(const fs::path& path) const override
    {
        const std::string inner = innerPathOf(path);
        if (m_listing.findFile(inner) != nullptr)
            return EntryKind::File;
        return m_listing.isFolder(inner) ? EntryKind::Folder : EntryKind::Absent;
    }

    std::uint64_t sizeOf(const fs::path& path) const override
    {
        const ListedFile* file = m_listing.findFile(innerPathOf(path));
        return file != nullptr ? file->size : 0;
    }

    std::vector<fs::path> entriesOf(const fs::path& folder) const override
    {
        std::vector<fs::path> entries;
        for (const std::string& name : m_listing.namesIn(innerPathOf(folder)))
            entries.push_back(folder / name);
        return entries;
    }

    fs::path realPathOf(const fs::path& path) const override
    {
        return kindOf(path) == EntryKind::Absent ? fs::path() : fs::path(m_root) / innerPathOf(path);
    }

    std::string listedHashOf(const fs::path& file) const override
    {
        const ListedFile* listed = m_listing.findFile(innerPathOf(file));
        return listed != nullptr ? listed->hash : "";
    }

    /// Each file is opened once, so that all its readers share what was fetched.
    std::shared_ptr<const ByteSource> open(const fs::path& file) const override
    {
        const std::string inner = innerPathOf(file);
        const ListedFile* listed = m_listing.findFile(inner);
        if (listed == nullptr)
            throw inputError("Cannot open {}: the model has no such file.", file.string());
        const std::scoped_lock lock(m_mutex);
        std::shared_ptr<const ByteSource>& opened = m_opened[inner];
        if (!opened) {
            const HubLocation start = m_client->locationOf(fmt::format(
                "/{}/resolve/{}/{}", m_pinned.repository, m_pinned.commit, percentEncoded(inner, "/")));
            opened = std::make_shared<RemoteFile>(m_root + '/' + inner, listed->size, m_client, start);
        }
        return opened;
    }

private:
    std::string innerPathOf(const fs::path& path) const
    {
        std::string inner =
            fs::path(path.string().substr(m_root.size())).relative_path().lexically_normal().generic_string();
        if (inner.ends_with('/'))
            inner.pop_back();
        return inner == "." ? "" : inner;
    }

    std::shared_ptr<const HubClient> m_client;
    PinnedRepository m_pinned;
    std::string m_root;
    HubListing m_listing;
    mutable std::mutex m_mutex;
    mutable std::map<std::string, std::shared_ptr<const ByteSource>> m_opened;
};

PinnedRepository pinCommit(const HubClient& client, const HubName& name, const std::string& subject)
{
    const std::string revision = percentEncoded(name.revision.empty() ? "main" : name.revision);
    const HubPage page = client.getPage(
        client.locationOf(fmt::format("/api/models/{}/revision/{}?expand=sha", name.repository, revision)),
        subject, ReadScope::current().stop);
    const bool isObject = trimmed(page.body).starts_with('{');
    std::string commit =
        isObject ? configString(parseConfig(page.body, "The answer about " + subject), "sha") : "";
    if (!isHexHash(commit, 40)) {
        throw transferError(
            "Cannot read {}: {} does not answer as the Hub does. Check HF_ENDPOINT, and your proxy.", subject,
            client.locationOf("/").url.origin);
    }
    return {name.repository, std::move(commit)};
}

HubListing listCommit(const HubClient& client, const PinnedRepository& pinned, const std::string& subject)
{
    HubListing listing;
    std::optional<HubLocation> next = client.locationOf(
        fmt::format("/api/models/{}/tree/{}?recursive=true", pinned.repository, pinned.commit));
    while (next) {
        HubPage page = client.getPage(*next, subject, ReadScope::current().stop);
        listing.addPage(page.body, subject);
        next = std::move(page.next);
    }
    return listing;
}

} // namespace

fs::path mountHubModel(const HubName& name)
{
    const std::string model = HubName{name.repository, name.revision}.title();
    const std::string subject = "hf://" + model;
    if (const std::string variable = variableThatSetsOffline(); !variable.empty()) {
        throw transferError("Cannot read {}, because {} is set. Without hf://, {} opens a copy in the cache.",
                            subject, variable, model);
    }
    const auto client = std::make_shared<const HubClient>(HubSettings::fromEnvironment());
    const PinnedRepository pinned = pinCommit(*client, name, subject);
    const fs::path root = pinned.root();
    // A commit never changes, so its listing serves every later opening.
    const auto mounted = std::dynamic_pointer_cast<const HubTree>(treeOf(root));
    if (!mounted || mounted->settings() != client->settings())
        mountTree(pinned.root(),
                  std::make_shared<HubTree>(client, pinned, listCommit(*client, pinned, subject)));
    return name.path.empty() ? root : root / name.path;
}

} // namespace quantloupe
