// The C functions that quantloupe/_engine.py calls. Python gives each long one a thread of its own.

#include "app/cli/program.h"
#include "app/python/call.h"
#include "core/base/version.h"
#include "core/hub/hub_notices.h"
#include "core/jobs/extract_job.h"
#include "core/jobs/transfer.h"
#include "core/report/document.h"
#include "core/report/number_text.h"
#include "core/report/report_html.h"

#include <quantloupe/gpu.h>

#include <cfenv>

namespace quantloupe::python {

/// In the order of `_FAILURES` in _engine.py.
enum class Status : int { Done, Usage, Input, Output, Device, Stopped, OutOfMemory, Internal };

/// Dense, row-major and in the machine's byte order.
struct ArrayInMemory {
    const char* name;
    const char* dtype; ///< A dtypeName().
    const std::int64_t* shape;
    std::size_t rank;
    const std::byte* data;
    std::size_t bytes;
};

namespace {

std::mutex noticesMutex;
std::string waitingNotices; ///< A line for each.

void keepNotice(const std::string& sentence)
{
    const std::scoped_lock lock(noticesMutex);
    waitingNotices += sentence + '\n';
}

void startEngine()
{
    gpu::addCudaDevices();
    setHubListener(keepNotice);
}

Status statusOf(Error::Kind kind)
{
    switch (kind) {
    case Error::Kind::Usage:
        return Status::Usage;
    case Error::Kind::Input:
        return Status::Input;
    case Error::Kind::Output:
        return Status::Output;
    case Error::Kind::Device:
        return Status::Device;
    }
    return Status::Internal;
}

/// No exception may reach Python. A failure leaves its message as the call's reply.
Status attempt(Call& call, const std::function<void()>& work)
{
    const auto failed = [&](Status status, const std::exception& error) {
        call.reply = error.what();
        return status;
    };
    try {
        static std::once_flag started;
        std::call_once(started, startEngine);
        // A thread inherits its parent's mode, in which another library may flush subnormals to zero.
        std::fesetenv(FE_DFL_ENV);
        work();
        return Status::Done;
    } catch (const Error& error) {
        return failed(statusOf(error.kind()), error);
    } catch (const Cancelled& cancelled) {
        return failed(Status::Stopped, cancelled);
    } catch (const std::bad_alloc& error) {
        return failed(Status::OutOfMemory, error);
    } catch (const std::exception& error) {
        return failed(Status::Internal, error);
    }
}

} // namespace

extern "C" {

int quantloupeMain(char** words, std::size_t count)
{
    return cli::runProgram({words, words + count});
}

const char* quantloupeVersion()
{
    static const std::string text(version());
    return text.c_str();
}

/// What the Hub's listener has been told since this was last called. Valid until the thread's next call.
const char* quantloupeTakeNotices()
{
    thread_local std::string taken;
    const std::scoped_lock lock(noticesMutex);
    taken = std::exchange(waitingNotices, {});
    return taken.c_str();
}

Call* quantloupeNewCall()
{
    return new Call;
}

void quantloupeFreeCall(const Call* call)
{
    delete call;
}

void quantloupeStop(Call* call)
{
    call->stop.request_stop();
}

/// Returns the JobStage, or -1 before the first.
int quantloupeProgress(Call* call, std::uint64_t* done, std::uint64_t* total)
{
    const std::scoped_lock lock(call->following);
    *done = call->progress.done;
    *total = call->progress.total;
    return call->stage ? static_cast<int>(*call->stage) : -1;
}

const char* quantloupeReply(const Call* call)
{
    return call->reply.c_str();
}

bool quantloupePassed(const Call* call)
{
    return call->passed;
}

bool quantloupeHasReport(const Call* call)
{
    return call->report.has_value();
}

Status quantloupeRun(Call* call, const char* const* words, std::size_t wordCount, const Call* const* opened,
                     std::size_t openedCount)
{
    return attempt(*call, [&] { runCommand(*call, {words, words + wordCount}, {opened, openedCount}); });
}

/// The arrays must outlive the call, and every call that is given this one.
Status quantloupeOpenArrays(Call* call, const ArrayInMemory* arrays, std::size_t count)
{
    return attempt(*call, [&] {
        std::vector<StoredTensor> stored;
        stored.reserve(count);
        for (const ArrayInMemory& array : std::span(arrays, count)) {
            stored.push_back({array.name, dtypeFromName(array.dtype).value(),
                              Shape(array.shape, array.shape + array.rank),
                              memoryView("memory", {array.data, array.bytes})});
        }
        call->checkpoint = checkpointOfArrays(std::move(stored));
    });
}

Status quantloupeRead(Call* call, const Call* model, const char* name, std::int64_t first, float* out,
                      std::size_t count)
{
    return attempt(*call, [&] {
        const Tensor& tensor = readableTensor(*model->checkpoint, name);
        // Only a whole tensor is fetched ahead.
        const bool isWhole = std::cmp_equal(count, tensor.info().elements());
        const WeightReading reading{model->checkpoint.get(),
                                    [&](const Tensor& other) { return &other == &tensor; }};
        std::optional<JobTransfer> transfer;
        if (isWhole)
            transfer.emplace(std::vector{reading}, call->context());
        readElements(tensor, first, {out, count}, call->stop.get_token());
    });
}

/// `model` holds one matrix, and `out` has room for it.
Status quantloupeRound(Call* call, const Call* model, const char* scheme, float* out)
{
    return attempt(*call,
                   [&] { roundMatrix(*model->checkpoint->tensors.at(0), scheme, out, call->context()); });
}

Status quantloupeSave(Call* call, const Call* finished, const char* path, bool force)
{
    return attempt(*call, [&] { saveReport(*call, *finished, {.path = path, .force = force}); });
}

Status quantloupeVerdict(Call* call, const Call* finished)
{
    return attempt(*call, [&] {
        const Report report = reportWithoutMaps(*finished);
        call->reply = joined(document::compose(report).verdict, " ");
    });
}

Status quantloupeHtml(Call* call, const Call* finished)
{
    return attempt(*call, [&] { writeReportHtml(reportWithoutMaps(*finished), call->sink()); });
}

} // extern "C"

} // namespace quantloupe::python
