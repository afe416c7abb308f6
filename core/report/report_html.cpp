#include "core/report/report_html.h"

#include "core/base/text.h"
#include "core/report/html_data.h"
#include "core/report/html_resources.h"
#include "core/report/number_text.h"
#include "core/report/printable.h"

#include <fmt/core.h>
#include <openssl/evp.h>
#include <openssl/sha.h>

#include <algorithm>
#include <span>

namespace quantloupe {
namespace {

/// For the content of an element. No attribute holds text from a checkpoint.
std::string htmlText(std::string_view text)
{
    std::string escaped;
    for (const char letter : printableText(text)) {
        if (letter == '&')
            escaped += "&amp;";
        else if (letter == '<')
            escaped += "&lt;";
        else
            escaped += letter;
    }
    return escaped;
}

std::string htmlElements(std::string_view tag, std::span<const std::string> texts)
{
    std::string html;
    for (const std::string& text : texts)
        html += fmt::format("<{0}>{1}</{0}>\n", tag, htmlText(text));
    return html;
}

/// Options are kept whole, since a browser would break --report after its dashes.
std::string htmlWords(std::string_view text)
{
    std::vector<std::string> words;
    for (const std::string_view word : split(text, ' '))
        words.push_back(word.starts_with('-') ? "<span>" + htmlText(word) + "</span>" : htmlText(word));
    return joined(words, " ");
}

/// How a Content-Security-Policy names the one script or style that it lets run.
std::string policyHash(std::string_view text)
{
    std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
    SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data());
    std::array<unsigned char, 2 * digest.size()> base64{};
    const int length = EVP_EncodeBlock(base64.data(), digest.data(), digest.size());
    return "sha256-" + std::string(base64.begin(), base64.begin() + length);
}

std::string causeHtml(const document::Cause& cause)
{
    return fmt::format(
        "<article class=\"{0}\"><h3><span>{0}:</span> {1} <code>{2}</code></h3>\n<ul>{3}</ul>{4}</article>\n",
        severityName(cause.severity), htmlText(cause.title), htmlText(cause.code),
        htmlElements("li", cause.messages),
        cause.remedy.empty() ? "" : "<p><b>Remedy:</b> " + htmlText(cause.remedy) + "</p>");
}

std::string tableHtml(const document::Table& table)
{
    std::vector<std::string_view> looks;
    std::string html = R"(<div class="scroll"><table><thead><tr>)";
    for (const std::string& column : table.columns) {
        looks.push_back(htmlColumnLook(table, looks.size()));
        html += fmt::format(R"(<th class="{}">{}</th>)", looks.back(), htmlText(column));
    }
    html += "</tr></thead><tbody>\n";
    for (const auto& row : std::span(table.rows).first(std::min(table.rows.size(), htmlPageRows))) {
        html += "<tr>";
        for (std::size_t column = 0; column < looks.size(); ++column) {
            const document::Cell& cell = row.at(column);
            html += fmt::format(R"(<td class="{} {}">{}</td>)", looks[column],
                                cell.severity ? severityName(*cell.severity) : "", htmlText(cell.text));
        }
        html += "</tr>\n";
    }
    html += "</tbody></table></div>\n";
    if (table.rows.size() > htmlPageRows) {
        html += fmt::format("<noscript><p>The other {} need JavaScript.</p></noscript>\n",
                            countText(table.rows.size() - htmlPageRows, "row"));
    }
    return html;
}

std::string sectionHtml(const document::Section& section, std::string_view anchor)
{
    std::string html = fmt::format("<section id=\"{}\"><h2>{}</h2>\n{}", anchor, htmlText(section.title),
                                   htmlElements("p", section.paragraphs));
    for (const document::Cause& cause : section.causes)
        html += causeHtml(cause);
    if (section.table)
        html += tableHtml(*section.table);
    if (!section.figures.empty())
        html += R"(<div class="figures"><noscript><p>Plots need JavaScript.</p></noscript></div>)";
    return html + "</section>\n";
}

std::string sectionAnchor(std::string_view title)
{
    std::string anchor = lowercase(title);
    std::ranges::replace_if(anchor, [](char letter) { return letter < 'a' || letter > 'z'; }, '-');
    return anchor;
}

} // namespace

void writeReportHtml(const Report& report, const TextSink& sink)
{
    const document::Document content = document::compose(report);
    std::string facts;
    for (const auto& [name, value] : content.facts)
        facts += fmt::format("<dt>{}</dt><dd>{}</dd>\n", htmlText(name), htmlWords(value));
    std::string links;
    std::string sections;
    for (const document::Section& section : content.sections) {
        const std::string anchor = sectionAnchor(section.title);
        links += fmt::format("<a href=\"#{}\">{}</a>\n", anchor, htmlText(section.title));
        sections += sectionHtml(section, anchor);
    }
    sink(fmt::format(fmt::runtime(htmlTemplate()), fmt::arg("title", htmlText(content.title)),
                     fmt::arg("severity", severityName(content.severity)),
                     fmt::arg("verdict", htmlElements("p", content.verdict)),
                     fmt::arg("caveat", htmlText(content.caveat)), fmt::arg("facts", facts),
                     fmt::arg("links", links), fmt::arg("sections", sections),
                     fmt::arg("data", htmlData(content)), fmt::arg("style", htmlStyle()),
                     fmt::arg("styleHash", policyHash(htmlStyle())), fmt::arg("script", htmlScript()),
                     fmt::arg("scriptHash", policyHash(htmlScript()))));
}

} // namespace quantloupe
