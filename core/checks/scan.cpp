#include "core/checks/scan.h"

#include "core/base/read_obstacle.h"
#include "core/checks/files/zero_runs.h"
#include "core/checks/rules.h"
#include "core/checks/values/scanner.h"
#include "core/compute/backends.h"

namespace quantloupe {
namespace {

constexpr std::string_view cpuBackendPrefix = "cpu/";
/// Enough to hide what a piece costs to queue and merge.
constexpr std::int64_t usualPieceElements = std::int64_t{1} << 20;
/// Far more than in an analysis: a piece is soon done, and leaves little, so waiting for the last would show.
constexpr std::size_t piecesInWave = 8192;

/// Whole tiles and, where they fit, whole rows, which lie together in the file.
Extent scanPieceExtent(Extent matrix, Extent tile)
{
    const std::int64_t widest = std::min(Scanner::stripBytes, maxPanelElements / tile.rows);
    const std::int64_t cols =
        std::min(matrix.cols, std::max<std::int64_t>(widest / tile.cols, 1) * tile.cols);
    if (cols < matrix.cols)
        return {tile.rows, cols};
    return {std::max<std::int64_t>(usualPieceElements / (tile.rows * cols), 1) * tile.rows, cols};
}

/// Queues pieces in waves, across tensors, and merges each wave's in order.
class ScanQueue {
public:
    ScanQueue(const Execution& execution, std::uint64_t elements, ZeroRunSearch& zeroRuns)
        : m_scheduler(execution, elements),
          m_kernels(scanKernels(execution.backend->name().substr(cpuBackendPrefix.size())))
    {
        m_scheduler.observeReads(std::bind_front(&ZeroRunSearch::observe, &zeroRuns));
    }

    void add(const Scanner& scanner, TensorScan& scan)
    {
        const TensorInfo& info = scan.tensor->info();
        const Extent matrix = info.storedExtent();
        const Extent tile = scanner.tile().clippedTo(matrix);
        const bool cutsTiles = tile.area() > maxPanelElements || tile.cols > Scanner::stripBytes;
        const Extent outer = cutsTiles ? tile : scanPieceExtent(matrix, tile);
        const Extent inner = cutsTiles ? scanPieceExtent(tile, {1, 1}) : outer;
        const std::int64_t bands = matrix.inTiles(outer).area();
        for (std::int64_t index = 0, matrices = info.matrices(); index < matrices; ++index) {
            for (std::int64_t band = 0; band < bands; ++band) {
                const Rect rect = Rect::whole(matrix, index).piece(outer, band);
                const std::int64_t parts = rect.extent().inTiles(inner).area();
                for (std::int64_t part = 0; part < parts; ++part) {
                    const bool isLast = part + 1 == parts;
                    push({&scanner, &scan, rect.piece(inner, part), isLast, isLast && band + 1 == bands});
                }
            }
        }
    }

    void flush()
    {
        std::vector<TensorScan> found(m_pieces.size());
        m_scheduler.run(m_sizes, [&](std::size_t begin, std::size_t end, ThreadState& thread) {
            for (std::size_t index = begin; index < end; ++index)
                scanPiece(m_pieces[index], thread, found[index]);
        });
        for (std::size_t index = 0; index < m_pieces.size(); ++index) {
            const Piece& piece = m_pieces[index];
            piece.scan->merge(found[index]);
            if (piece.endsTile)
                piece.scanner->endTile(piece.rect, *piece.scan);
            if (piece.endsMatrix)
                piece.scan->endMatrix(piece.rect.matrix);
        }
        m_pieces.clear();
        m_sizes.clear();
    }

private:
    struct Piece {
        const Scanner* scanner;
        TensorScan* scan;
        Rect rect;
        bool endsTile;
        bool endsMatrix;
    };

    void push(const Piece& piece)
    {
        m_pieces.push_back(piece);
        m_sizes.push_back(piece.rect.area());
        if (m_pieces.size() == piecesInWave)
            flush();
    }

    void scanPiece(const Piece& piece, ThreadState& thread, TensorScan& found) const
    {
        try {
            piece.scanner->scan(piece.rect, {m_kernels, *thread.worker, thread.decoding}, found);
        } catch (const ReadObstacle&) {
            throw;
        } catch (const Error& error) {
            if (error.kind() != Error::Kind::Input)
                throw;
            found.unread = {piece.rect, piece.rect.area(), error.what()};
            found.hasValue = true; // For all that is known.
        }
    }

    Scheduler m_scheduler;
    const ScanKernels& m_kernels;
    std::vector<Piece> m_pieces;
    std::vector<std::int64_t> m_sizes;
};

std::uint64_t bytesScanned(const TensorScan& scan)
{
    const TensorInfo& info = scan.tensor->info();
    if (!scan.unread)
        return info.storedBytes;
    const double lost = static_cast<double>(scan.unread->elements) / static_cast<double>(info.elements());
    return static_cast<std::uint64_t>((1 - lost) * static_cast<double>(info.storedBytes));
}

} // namespace

std::uint64_t checkValues(const Checkpoint& checkpoint, std::span<const Tensor* const> tensors,
                          const Execution& execution, std::vector<Finding>& findings)
{
    // Looking at a byte costs less than sending it to a GPU.
    Execution onCpu = execution;
    if (!onCpu.backend->name().starts_with(cpuBackendPrefix))
        onCpu.backend = openBackend({.device = "cpu"});

    std::vector<std::unique_ptr<const Scanner>> scanners;
    std::vector<TensorScan> scans;
    scans.reserve(tensors.size());
    std::uint64_t elements = 0;
    for (const Tensor* tensor : tensors) {
        if (auto scanner = scannerFor(*tensor)) {
            scanners.push_back(std::move(scanner));
            scans.push_back({.tensor = tensor});
            elements += tensor->info().elements();
        }
    }
    ZeroRunSearch zeroRuns;
    ScanQueue queue(onCpu, elements, zeroRuns);
    for (std::size_t index = 0; index < scans.size(); ++index)
        queue.add(*scanners[index], scans[index]);
    queue.flush();

    for (ValueRule* rule : valueRules)
        rule(checkpoint, scans, findings);
    zeroRuns.report(checkpoint, tensors, execution.stop, findings);
    std::uint64_t bytes = 0;
    for (const TensorScan& scan : scans)
        bytes += bytesScanned(scan);
    return bytes;
}

} // namespace quantloupe
