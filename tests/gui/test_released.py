from fireside_gui.state.settings import Settings
from tests.released.files import frozen_json, install


def test_the_window_opens_the_first_releases_data_folder_as_it_was_left(start, home):
    model = install(home)
    stored = frozen_json("home/settings.json")
    user = start()
    state = user.state
    assert user.alerts == ""
    assert (state.models.info.path, state.models.engine.threads) == (model, 1)
    assert (state.templates.current.name, state.formats.chosen.name) == ("Mine", "Yes or no")
    assert state.formats.unsaved(state.formats.chosen).triggers == ("Answer:",)
    options = state.options
    assert (options.sampling.temperature, options.overflow.share) == (0.25, 0.25)
    assert (options.stop, state.presets.current) == (["STOP"], "Mine")
    assert options.reasoning.is_on is False
    assert [(it.key_variable, it.models) for it in state.remotes.all()] == [("MY_KEY", ("large",))]
    assert (state.sharing.where.port, user.window.panel.isVisible()) == (8123, True)
    assert user.texts == ["What is in these?", "**Two** files.", "And the rent?", "**Two** files."]
    assert (user.draft, user.has_button("Remove notes.txt")) == ("unsent", True)
    assert "Attached: rent.csv" in user.transcript
    user.window.close()
    kept = Settings(state, state.alerts)
    for key in ("theme", "zoom", "read_ahead", "presets", "remotes", "unsaved_formats"):
        assert kept.get(key, type(stored[key])()) == stored[key]
