from pixrelay.main import main


def test_the_list_has_a_summary_and_a_commands_help_its_whole_docstring(capsys):
    main(["--help"])
    listed = capsys.readouterr().out
    main(["restore", "--help"])
    own = capsys.readouterr().out

    assert "Repair a lost or damaged event log." in listed
    assert "Stop the services first." not in listed
    assert "Stop the services first." in own
