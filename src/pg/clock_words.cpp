// Input looks a word up among the time zone abbreviations before it tries its own keywords. So the
// trap is the session's table of abbreviations with the four words added: a zone where a date must
// be is a syntax error. They are abbreviations of the kind whose zone is loaded at its first use,
// and that leaves a trace even if a function catches the error.
#include "pg/clock_words.hpp"

#include "pg/memory.hpp"

extern "C" TimeZoneAbbrevTable* load_tzoffsets(const char* filename);

namespace livemv {
namespace {

struct Tables {
  const char* name;
  TimeZoneAbbrevTable* plain;
  TimeZoneAbbrevTable* trapped;
  DynamicZoneAbbrev* zone;  // of the added words
  const Tables* next;
};

const Tables* loaded = nullptr;

// A new value of the setting installs its own table, even if the name is the same. It is a new
// string too, so the string's address tells whether that has happened.
struct Trap {
  const Tables* tables = nullptr;
  const char* setting = nullptr;
};

Trap first;  // unset while there is no trap
Trap latest;
bool was_met = false;  // under an earlier value of the setting

const char* current_abbreviations() {
  return GetConfigOption("timezone_abbreviations", false, false);
}

// An entry finds its zone by an offset from the start of the table.
const Tables* with_clock_words(const char* name, TimeZoneAbbrevTable* plain) {
  constexpr std::string_view zone_name = "GMT";
  constexpr int shift = clock_words.size() * sizeof(datetkn);
  const size_t zone_at = MAXALIGN(plain->tblsize + shift);
  const size_t size = zone_at + sizeof(DynamicZoneAbbrev) + zone_name.size() + 1;
  auto* bytes = static_cast<char*>(palloc0(size));
  auto* table = reinterpret_cast<TimeZoneAbbrevTable*>(bytes);
  auto* zone = reinterpret_cast<DynamicZoneAbbrev*>(bytes + zone_at);
  zone_name.copy(zone->zone, zone_name.size());

  const size_t zones_at =
      offsetof(TimeZoneAbbrevTable, abbrevs) + plain->numabbrevs * sizeof(datetkn);
  memcpy(bytes, plain, zones_at);
  memcpy(bytes + zones_at + shift, reinterpret_cast<char*>(plain) + zones_at,
         plain->tblsize - zones_at);
  table->tblsize = size;
  const std::span<datetkn> old(table->abbrevs, plain->numabbrevs);
  for (datetkn& entry : old) {
    if (entry.type == DYNTZ) entry.value += shift;
  }
  for (const char* word : clock_words) {
    const auto is_word = [&](const datetkn& entry) { return strcmp(entry.token, word) == 0; };
    if (std::ranges::any_of(old, is_word)) continue;
    datetkn& entry = table->abbrevs[table->numabbrevs++];
    entry = {.type = DYNTZ, .value = static_cast<int32>(zone_at)};
    strlcpy(entry.token, word, sizeof(entry.token));
  }
  std::sort(table->abbrevs, table->abbrevs + table->numabbrevs,
            [](const datetkn& a, const datetkn& b) { return strcmp(a.token, b.token) < 0; });
  return create<Tables>(pstrdup(name), plain, table, zone, loaded);
}

const Tables* tables_for(const char* name) {
  for (const Tables* tables = loaded; tables != nullptr; tables = tables->next) {
    if (strcmp(tables->name, name) == 0) return tables;
  }
  TimeZoneAbbrevTable* plain = load_tzoffsets(name);
  if (plain == nullptr) {
    ereport(ERROR, errcode(ERRCODE_CONFIG_FILE_ERROR),
            errmsg("could not load time zone abbreviations \"%s\"", name));
  }
  const InContext scope(TopMemoryContext);
  return loaded = with_clock_words(name, plain);
}

void set_trap() {
  latest = {tables_for(current_abbreviations()), current_abbreviations()};
  latest.tables->zone->tz = nullptr;
  InstallTimeZoneAbbrevs(latest.tables->trapped);
}

}  // namespace

void trap_clock_words() {
  was_met = false;
  set_trap();
  first = latest;
}

void keep_clock_trap(FmgrHookEventType event) {
  if (first.tables == nullptr) return;
  // After an error the server puts the setting back without a hook, and a caller may carry on.
  if (event == FHET_ABORT) {
    was_met |= latest.setting != first.setting;
  } else if (current_abbreviations() != latest.setting) {
    was_met |= latest.tables->zone->tz != nullptr;
    set_trap();
  }
}

bool release_clock_words() {
  InstallTimeZoneAbbrevs(std::exchange(first, {}).tables->plain);
  return was_met || latest.tables->zone->tz != nullptr || current_abbreviations() != latest.setting;
}

}  // namespace livemv
