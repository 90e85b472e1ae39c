#include "server/formats/foreign.h"

#include <array>

#include "server/core/base/error.h"

namespace markval {
namespace {

using namespace std::string_view_literals;  // NOLINT(google-build-using-namespace)

constexpr char kSaveAsCsv[] = "save its table as CSV UTF-8";
constexpr char kUnpack[] = "unpack it first, since only gzip is read";
constexpr char kExport[] = "have Storm or Modest export it as a .umb file";
constexpr char kUseArrays[] = "load it in Python, and pass its arrays or a DataFrame";
constexpr char kWriteTable[] = "write the model as a table";

struct Format {
  std::string_view sign;
  const char* name;
  const char* advice;
  size_t offset = 0;
};

constexpr std::array kBinaryFormats = {
    Format{"PAR1", "a Parquet file", "give its path to the Python client, or save it as CSV"},
    Format{"ARROW1", "an Arrow or Feather file", kUseArrays},
    Format{"\x89HDF", "an HDF5 file", kUseArrays},
    Format{"\x93NUMPY", "a NumPy .npy file", kUseArrays},
    Format{"\x80\x02", "a Python pickle", kUseArrays},
    Format{"\x80\x03", "a Python pickle", kUseArrays},
    Format{"\x80\x04", "a Python pickle", kUseArrays},
    Format{"\x80\x05", "a Python pickle", kUseArrays},
    Format{"MATLAB 5.0 MAT", "a MATLAB .mat file", kUseArrays},
    Format{"MATLAB 7.3 MAT", "a MATLAB .mat file", kUseArrays},
    Format{"X\n\0\0"sv, "an R .rds file", kSaveAsCsv},
    Format{"RDX2\nX", "an R .RData file", kSaveAsCsv},
    Format{"RDX3\nX", "an R .RData file", kSaveAsCsv},
    Format{"<stata_dta>", "a Stata .dta file", kSaveAsCsv},
    Format{"$FL2", "an SPSS .sav file", kSaveAsCsv},
    Format{"SQLite format 3", "an SQLite database", kSaveAsCsv},
    Format{"\xD0\xCF\x11\xE0", "an Excel .xls workbook", kSaveAsCsv},
    Format{"%PDF-", "a PDF document", kSaveAsCsv},
    Format{"\3757zXZ", "compressed with xz", kUnpack},
    Format{"1AY&SY", "compressed with bzip2", kUnpack, 4},
    Format{"\x28\xB5\x2F\xFD", "compressed with Zstandard", kUnpack},
    Format{"7z\xBC\xAF", "a 7z archive", kUnpack},
    Format{"markval backup ", "a markval backup", "use `markval restore`", 8}};

// Each sign may be anywhere in the head.
constexpr std::array kTextFormats = {
    Format{"<pomdpx", "a POMDPX file", "convert it to Cassandra's .pomdp format"},
    Format{"<?xml", "an XML file", kSaveAsCsv},
    Format{"<html", "an HTML page", kSaveAsCsv},
    Format{"@nr_states", "in Storm's DRN format", kExport},
    Format{"\nendmodule", "a model in PRISM's language", "it can be given only as a model"},
    Format{"\"jani-version\"", "a JANI file", kExport},
    Format{"(define (", "in PDDL or PPDDL", kWriteTable},
    Format{"pvariables {", "in RDDL", kWriteTable},
    Format{"non-fluents {", "in RDDL", kWriteTable},
    Format{"(variables", "in SPUDD's format", kWriteTable},
    Format{"\n@attribute ", "an ARFF file", kSaveAsCsv}};

absl::Status Refuse(const Format& format) {
  return Error(kBadFile, "the file is {}, which markval does not read; {}", format.name,
               format.advice);
}

}  // namespace

bool MayBeArchive(std::string_view head) {
  constexpr size_t kTarMagic = 257;
  return head.starts_with("\3757zXZ") ||
         head.substr(std::min(kTarMagic, head.size())).starts_with("ustar");
}

absl::Status CheckIsText(std::string_view head) {
  head = head.substr(0, kSignatureBytes);
  const auto has = [&](std::string_view text) { return head.find(text) != std::string_view::npos; };
  for (const Format& format : kBinaryFormats) {
    if (head.substr(std::min(format.offset, head.size())).starts_with(format.sign))
      return Refuse(format);
  }
  if (head.starts_with("PK\3\4")) {
    return Refuse(has(".npy")
                      ? Format{"", "a NumPy .npz file", kUseArrays}
                      : Format{"", "an Excel .xlsx workbook, or another zip archive", kSaveAsCsv});
  }
  if (has("\0ustar"sv)) return Refuse({"", "a tar archive", "unpack it first"});
  if (head.starts_with("\xFF\xFE") || head.starts_with("\xFE\xFF"))
    return Error(kBadFile, "line 1: the text is UTF-16, not UTF-8; save the file as CSV UTF-8");
  if (head.substr(0, 16).find('\0') == std::string_view::npos) return absl::OkStatus();
  return Error(kBadFile, "line 1: the text is not UTF-8; save the file as CSV UTF-8");
}

absl::Status CheckNotForeign(std::string_view head) {
  for (const Format& format : kTextFormats) {
    if (head.find(format.sign) != std::string_view::npos) return Refuse(format);
  }
  return absl::OkStatus();
}

}  // namespace markval
